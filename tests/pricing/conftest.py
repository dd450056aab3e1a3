import pytest

from agent_cost.pricing import load_prices


@pytest.fixture(scope="session")
def book():
    return load_prices()


@pytest.fixture
def overlaid(tmp_path):
    """Loads the shipped sheets under overlays with the given texts."""

    def load(*texts, strict=False):
        paths = [tmp_path / f"overlay-{number}.toml" for number in range(1, len(texts) + 1)]
        for path, text in zip(paths, texts, strict=True):
            path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_prices(paths, strict)

    return load

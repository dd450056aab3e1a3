"""The source of the Grafana JSON and of the recording rules. `python -m dashboards.source` writes them."""

import warnings

# The SDK prefers its second schema, which only the newest Grafana imports.
warnings.filterwarnings("ignore", "Prefer using dashboardv2", DeprecationWarning)

"""What a view is given, and the responses that views share."""

from msgspec import Struct, json
from werkzeug import Request, Response

from agent_cost.accounts import Accounts
from agent_cost.errors import UserError
from agent_cost_exporter.settings import Settings


class Visit(Struct, frozen=True):
    request: Request
    accounts: Accounts
    settings: Settings
    price_error: str  # Why a changed sheet is not in force, if one is not.

    @property
    def parameters(self) -> dict[str, list[str]]:
        """A name may be spelled as its flag is, with hyphens."""
        return {name.replace("-", "_"): values for name, values in self.request.args.lists()}

    def only(self, *names: str) -> list[str]:
        """The value of each of these parameters, or empty. Any other parameter is refused."""
        parameters = self.parameters
        if unknown := parameters.keys() - set(names):
            raise UserError(f"Unknown parameter {min(unknown)!r}")
        return [parameters.get(name, [""])[-1].strip() for name in names]


def json_response(document: object, status: int = 200) -> Response:
    return Response(json.encode(document), status, content_type="application/json")


def csv_response(text: str, name: str) -> Response:
    """The byte-order mark tells a spreadsheet that the file is UTF-8."""
    disposition = {"Content-Disposition": f'attachment; filename="{name}.csv"'}
    return Response(text.encode("utf-8" if text.isascii() else "utf-8-sig"), 200, disposition, "text/csv")

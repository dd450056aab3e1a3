"""The JSON endpoints."""

from werkzeug import Response

from agent_cost.errors import UserError
from agent_cost.ingest import catch_up
from agent_cost.query import report
from agent_cost_exporter import reconciliations, reports
from agent_cost_exporter.web.visit import Visit, csv_response, json_response


def summary(visit: Visit) -> Response:
    parameters = {"by": ["model"]} | visit.parameters
    form = parameters.pop("format", ["json"])[-1].lower()
    if form not in ("json", "csv"):
        raise UserError(f"Unknown format {form!r}; choose json or csv")
    if "source" in parameters:
        parameters["from_source"] = parameters.pop("source")
    result = report(visit.accounts, reports.read_query(visit.accounts, parameters, visit.settings.timezone))
    if form == "csv":
        return csv_response(reports.as_csv(result), "agent-cost")
    return json_response(reports.document(visit.accounts, result))


def reconcile(visit: Visit) -> Response:
    pin, project, expect, zone = visit.only("pin", "project", "expect", "timezone")
    catch_up(visit.accounts.ledger, visit.settings.sources())
    result = reconciliations.run(visit.accounts, pin, project, expect, zone or visit.settings.timezone)
    return json_response(reconciliations.document(visit.accounts, result), reconciliations.status(result))

"""Requests and replies as lists of bytes: a JSON heading, then any sealed vector."""

from dataclasses import asdict

from ids_core.federated.messages import Sealed, read_heading, write_heading
from ids_core.federated.protocol import Plan, Reply, Request

Wire = list[bytes]

# A party's reason may describe its data, so it stays at the party's own console.
REFUSAL = [write_heading({"refused": True})]


def write_request(request: Request, party: str) -> Wire:
    heading = {"plan": asdict(request.plan), "completed": request.completed, "final": request.final}
    return _write(heading | {"party": party}, request.total)


def read_request(wire: Wire) -> tuple[Request, str]:
    """The request, and the name under which the aggregator knows its receiver."""
    heading, total = _read(wire)
    plan = Plan(**heading["plan"])
    return Request(plan, heading["completed"], total, heading["final"]), heading["party"]


def write_reply(reply: Reply) -> Wire:
    return _write({"converged": reply.converged}, reply.update)


def read_reply(wire: Wire) -> Reply:
    heading, update = _read(wire)
    if heading.get("refused"):
        raise ValueError("It refused the request, and its own console says why.")
    return Reply(update, bool(heading.get("converged")))


def _write(heading: dict, sealed: Sealed | None) -> Wire:
    return [write_heading(heading), *(sealed.to_wire() if sealed else ())]


def _read(wire: Wire) -> tuple[dict, Sealed | None]:
    return read_heading(wire), Sealed.from_wire(wire[1:]) if wire[1:] else None

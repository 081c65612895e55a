"""Converts requests and replies to and from bytes: a JSON header, then any encrypted vector."""

from dataclasses import asdict

from ids_core.federated.messages import EncryptedVector, Frames, read_header, write_header
from ids_core.federated.protocol import Plan, Reply, Request

# A refusal gives no reason, because the reason could describe the party's data.
REFUSAL = [write_header({"refused": True})]


def write_request(request: Request, party: str) -> Frames:
    header = {"plan": asdict(request.plan), "completed": request.completed, "final": request.final}
    return _write(header | {"party": party}, request.total)


def read_request(frames: Frames) -> tuple[Request, str]:
    """Return the request, and the name under which the receiving party is registered."""
    header, total = _read(frames)
    plan = Plan(**header["plan"])
    return Request(plan, header["completed"], total, header["final"]), header["party"]


def write_reply(reply: Reply) -> Frames:
    return _write({"converged": reply.converged}, reply.update)


def read_reply(frames: Frames) -> Reply:
    header, update = _read(frames)
    if header.get("refused"):
        raise ValueError("It refused the request, and its own console says why.")
    return Reply(update, bool(header.get("converged")))


def _write(header: dict, encrypted: EncryptedVector | None) -> Frames:
    return [write_header(header), *(encrypted.to_frames() if encrypted else ())]


def _read(frames: Frames) -> tuple[dict, EncryptedVector | None]:
    return read_header(frames), EncryptedVector.from_frames(frames[1:]) if frames[1:] else None

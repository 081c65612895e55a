"""Carries messages with Flower: the aggregator runs a SuperLink, and each party a SuperNode.

Flower normally runs any app that is submitted to the SuperLink, on every machine, and submitting
needs no login. So both services run with `--isolation process`, in which they execute nothing, and
our own processes take the tasks. That needs Flower's internal clients, so its version is pinned.
"""

# ruff: noqa: E402
import atexit
import os
import secrets
import ssl
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict, dataclass
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import cast
from urllib.request import getproxies

# Flower reads these on import, and the services inherit them. The settings in its default home
# folder name a hosted service, so it gets an empty temporary folder instead.
HOME = tempfile.TemporaryDirectory(prefix="ids-core-flower-")
atexit.register(HOME.cleanup)
os.environ.update(
    FLWR_HOME=HOME.name,
    FLWR_TELEMETRY_ENABLED="0",
    FLWR_DISABLE_UPDATE_CHECK="1",
    FLWR_DISABLE_RUNTIME_DEPENDENCY_INSTALLATION="1",
)

import httpx
from flwr.app import ConfigRecord, Message, RecordDict
from flwr.cli.build import build_fab_from_files
from flwr.common.constant import SubStatus
from flwr.common.serde import run_from_proto
from flwr.proto.control_pb2 import RegisterNodeRequest, StartRunRequest
from flwr.proto.fab_pb2 import Fab
from flwr.proto.runtime_pb2 import AcquireTaskRequest, PullTaskInputRequest
from flwr.supercore.constant import TaskType
from flwr.supercore.control import ControlHttpClient
from flwr.supercore.interceptors import RuntimeTokenHttpInterceptor, SuperExecAuthHttpInterceptor
from flwr.supercore.protobuf.client import ProtobufClientInterceptor
from flwr.supercore.runtime import RuntimeHttpClient
from flwr.supercore.task_identity import TaskIdentity
from flwr.superlink.grid import HttpGrid
from flwr.supernode.runtime.run_clientapp import pull_task_input, push_message, push_task_output

from ids_core.federated.deploy.files import CERTIFICATE, CERTIFICATE_KEY, FLOWER_LOG, IDENTITY
from ids_core.federated.deploy.processes import (
    LOOPBACK,
    MAX_SKEW_SECONDS,
    NO_LIMIT_SECONDS,
    POLL_SECONDS,
    child_process,
    free_port,
    is_listening,
)
from ids_core.federated.encryption import EncryptedVector, Frames, read_header, write_header
from ids_core.federated.protocol import Plan, Reply, Request

START_SECONDS = 180
NO_CHECK_TIME = 0x200000  # OpenSSL's X509_V_FLAG_NO_CHECK_TIME
# Flower needs an app to start a run. This placeholder is never loaded.
APP = b"""
[project]
name = "ids-core"
version = "1.0.0"
[tool.flwr.app]
publisher = "ids-core"
components = { serverapp = "unused:app", clientapp = "unused:app" }
"""
# A refusal gives no reason, because the reason could describe the party's data.
REFUSAL = [write_header({"refused": True})]


@dataclass
class Service:
    """A running SuperLink or SuperNode."""

    address: str
    certificate: bytes | None  # None for a SuperNode, which listens on loopback only
    secret: bytes  # a client must know this to take a task

    def client(self, *interceptors: ProtobufClientInterceptor) -> closing[RuntimeHttpClient]:
        insecure = self.certificate is None
        return closing(
            RuntimeHttpClient.from_server_address(
                self.address, insecure, self.certificate, interceptors=interceptors
            )
        )

    def executor(self) -> closing[RuntimeHttpClient]:
        """Return a client that is allowed to take tasks."""
        methods = frozenset({"/flwr.proto.Runtime/AcquireTask"})
        signer = SuperExecAuthHttpInterceptor(master_secret=self.secret, protected_methods=methods)
        return self.client(signer)


class Transport:
    """The aggregator's connection to the registered parties."""

    def __init__(self, grid: HttpGrid, nodes: Mapping[str, int]) -> None:
        self._grid, self._nodes = grid, nodes

    def online(self) -> set[str]:
        connected = set(self._grid.get_node_ids())
        return {name for name, node in self._nodes.items() if node in connected}

    def send(self, name: str, frames: Frames) -> str:
        """Send a message to a party, and return the message's id."""
        message = Message(_content(frames), self._nodes[name], "train", ttl=NO_LIMIT_SECONDS)
        [message_id] = self._grid.push_messages([message])
        return message_id

    def receive(self, message_id: str) -> Frames | None:
        """Return the reply to a message, or None if it has not arrived yet."""
        for reply in self._grid.pull_messages([message_id]):
            if reply.has_error():
                raise ValueError(f"Flower could not reach it: {reply.error.reason}")
            return _frames(reply)
        return None


@contextmanager
def superlink(
    folder: Path, host: str, port: int, party_keys: Mapping[str, bytes]
) -> Iterator[Transport]:
    """Start a SuperLink with TLS, register the parties' keys, and start a run."""
    certificate = folder / CERTIFICATE
    options = ["--enable-supernode-auth", "--ssl-keyfile", folder / CERTIFICATE_KEY]
    options += ["--ssl-certfile", certificate, "--ssl-ca-certfile", certificate]
    with ExitStack() as stack:
        service = stack.enter_context(_service("run_superlink", options, folder, host, port))
        address, pem = service.address, certificate.read_bytes()
        service.certificate = pem
        with closing(ControlHttpClient.from_server_address(address, False, pem, [])) as control:
            nodes = {
                name: control.RegisterNode(RegisterNodeRequest(public_key=key)).node_id
                for name, key in party_keys.items()
            }
            app, _ = build_fab_from_files({"pyproject.toml": APP})
            run_id = control.StartRun(StartRunRequest(fab=Fab(content=app))).run_id
        with service.executor() as executor:
            taken = executor.AcquireTask(_task_of_type(TaskType.SERVER_APP))
        if taken.task.run_id != run_id:
            raise ValueError(f"Someone else has submitted a run at {address}. Restrict that port.")
        client = stack.enter_context(service.client(RuntimeTokenHttpInterceptor(taken.token)))
        task = client.PullTaskInput(PullTaskInputRequest())
        TaskIdentity.task_id, TaskIdentity.run_id = task.task_id, run_id
        TaskIdentity.node_id = task.context.node_id
        grid = stack.enter_context(closing(HttpGrid(address, False, pem, token=taken.token)))
        # By default the grid retries a dead SuperLink for ever, and raises SIGINT on a stopped run.
        grid._retry_invoker.max_tries, grid._retry_invoker.should_giveup = 3, _is_refusal
        grid.set_run(run_from_proto(task.run))
        try:
            yield Transport(grid, nodes)
        except httpx.HTTPError as error:
            if not _is_refusal(error):
                raise
            raise ValueError(
                f"The run at {address} was stopped by someone who can reach that port. Restrict "
                "the port, and start the run again."
            ) from error


def check_clock(folder: Path, aggregator: str) -> None:
    """Refuse a clock that is far from the aggregator's, which Flower would report as a bad key."""
    try:
        context = ssl.create_default_context(cafile=folder / CERTIFICATE)
        context.verify_flags |= NO_CHECK_TIME  # to a wrong clock, the certificate seems out of date
        reply = httpx.head(f"https://{aggregator}/", verify=context, trust_env=False)
        skew = time.time() - parsedate_to_datetime(reply.headers["date"]).timestamp()
    except (httpx.HTTPError, ssl.SSLError, KeyError):
        return  # joining reports these
    if abs(skew) > MAX_SKEW_SECONDS:
        raise ValueError(
            f"This machine's clock is {abs(skew):,.0f} s {'ahead of' if skew > 0 else 'behind'} "
            f"the aggregator's, and they may differ by {MAX_SKEW_SECONDS} s. Set the wrong one."
        )


@contextmanager
def supernode(
    folder: Path, aggregator: str, answer: Callable[[Frames], Frames]
) -> Iterator[Callable[[], None]]:
    """Start a SuperNode. Yield a function that replies with `answer` if a request is waiting."""
    options = ["--superlink", aggregator, "--root-certificates", folder / CERTIFICATE]
    options += ["--auth-supernode-private-key", folder / IDENTITY]
    with (
        _service("run_supernode", options, folder, LOOPBACK, free_port()) as service,
        service.executor() as executor,
    ):

        def answer_if_asked() -> None:
            if token := executor.AcquireTask(_task_of_type(TaskType.CLIENT_APP)).token:
                with service.client(RuntimeTokenHttpInterceptor(token)) as client:
                    message, context, _, _ = pull_task_input(client)
                    reply = Message(_content(answer(_frames(message))), reply_to=message)
                    push_message(client, reply, context)
                    push_task_output(client, context, SubStatus.COMPLETED, "")

        yield answer_if_asked


@contextmanager
def _service(name: str, options: list, folder: Path, host: str, port: int) -> Iterator[Service]:
    """Run the function `name` of `processes`. Raise ConnectionError if the connection breaks."""
    local, log = {"0.0.0.0": LOOPBACK, "::": "::1"}.get(host, host), folder / FLOWER_LOG
    address = f"[{local}]:{port}" if ":" in local else f"{local}:{port}"
    if is_listening(local, port):
        raise ValueError(f"Port {port} is in use. Choose another with --port.")
    with log.open("a") as output:
        os.environ["no_proxy"] = f"{local},{getproxies().get('no', '')}"
        secret, secret_file = secrets.token_bytes(32), Path(HOME.name, "secret")
        secret_file.write_bytes(secret)
        options += ["--host", host, "--port", port, "--isolation", "process"]
        options += ["--superexec-auth-secret-file", secret_file]
        function = f"ids_core.federated.deploy.processes:{name}"
        with child_process(function, *options, output=output) as process:
            deadline = time.monotonic() + START_SECONDS
            while not is_listening(local, port):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise ConnectionError(f"Flower stopped. Its log is {log}.")
                time.sleep(POLL_SECONDS)
            try:
                yield Service(address, None, secret)
            except httpx.HTTPError as error:
                raise ConnectionError(f"Flower stopped ({error}). Its log is {log}.") from error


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


def _is_refusal(error: Exception) -> bool:
    """Say whether the SuperLink no longer accepts the run's token."""
    refusals = (httpx.codes.UNAUTHORIZED, httpx.codes.FORBIDDEN)
    return isinstance(error, httpx.HTTPStatusError) and error.response.status_code in refusals


def _task_of_type(kind: TaskType) -> AcquireTaskRequest:
    return AcquireTaskRequest(supported_task_types=[kind])


def _content(frames: Frames) -> RecordDict:
    return RecordDict({"ids-core": ConfigRecord({"wire": frames})})


def _frames(message: Message) -> Frames:
    """Return a message's frames. A foreign message has none, and `read_header` then refuses it."""
    return cast(
        Frames, message.content.config_records.get("ids-core", ConfigRecord()).get("wire", [])
    )

"""What a format describes, and the reasons that it can give for setting a column aside."""

import re
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache

from ids_core.data.flows import NORMAL, UNDETERMINED

# The reasons why a column is not a feature.
IDENTIFIER = "identifier"
ADDRESS = "address"
PORT = "port"
TIME = "time"
INDEX = "row index"
DIFFICULTY = "difficulty score"
SECOND_LABEL = "second label"
VERDICT = "another detector's verdict"
PAYLOAD = "payload"
REPEAT = "repeated column"
UNNAMED = "no name"
UNLISTED = "not a feature of this format"

BINARY = {"0": NORMAL, "1": "attack"}
# Exporters and people write these labels, here as `name_key`s, for a flow that nobody has labelled.
PLACEHOLDERS = {"needmanuallabel", "needlabel", "nolabel", "unknown", "unclassified", "tbd", "todo"}
PLACEHOLDERS |= {"tba", "pending", "placeholder", "undefined", "unspecified", "unassigned", "unset"}
PLACEHOLDERS |= {no + word for no in ("un", "not", "tobe") for word in ("labeled", "labelled")}
STARTS_WITH_TIME = r"\W*(\d{9}|\d+[-/.]\d+[-/.]\d)"
_PROTOCOLS = {"1": "icmp", "2": "igmp", "6": "tcp", "17": "udp", "47": "gre", "50": "esp"}
_PROTOCOLS |= {"58": "ipv6-icmp", "132": "sctp", "icmp6": "ipv6-icmp", "icmpv6": "ipv6-icmp"}
_WORD_BREAK = re.compile(r"[\W_]+|(?<=[a-z\d])(?=[A-Z])")
_LOWER_CASE = dict.fromkeys(("proto", "protocol", "protocol_type", "service"), str.lower)


@lru_cache(maxsize=1024)
def name_key(name: str) -> str:
    """Remove case, spaces and punctuation from a column's name, so that spellings compare equal."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


def protocol_name(written: str) -> str:
    """Return one spelling of an IP protocol: a common one's name in lower case, else its number."""
    text = re.sub(r"(_ip|\.0)$", "", written.strip().lower())
    return _PROTOCOLS.get(text, text)


def name_words(name: str) -> str:
    """Split a column's name into lower-case words: "flow.srcPort_1" gives "flow src port 1"."""
    return " ".join(_WORD_BREAK.split(name)).strip().casefold()


@dataclass(frozen=True)
class Format:
    """The columns and labels that one exporter or data set writes, in any type of file."""

    name: str
    features: tuple[str, ...] = ()  # in the order that X will have
    symbolic: tuple[str, ...] = ()  # the features that hold categories
    hexadecimal: tuple[str, ...] = ()  # the features that are written in bare hexadecimal
    is_closed: bool = False  # whether only `features` can be features
    labels: tuple[str, ...] = ()  # the label columns, the most specific first
    set_aside: Mapping[str, str] = field(default_factory=dict)  # column: why it is not a feature
    aliases: Mapping[str, str] = field(default_factory=dict)  # another spelling: our column name
    signature: tuple[str, ...] = ()  # A header with more than half of these has this format.
    marks: tuple[tuple[str, ...], ...] = ()  # So has a header with every name of one of these.
    headerless: tuple[tuple[str, ...], ...] = ()  # the column orders of files without a header
    headerless_start: str = ""  # a pattern for such a file's first row, with commas between cells
    names_meta: bool = False  # whether `meta` has our names for its columns, and not the file's
    optional: tuple[str, ...] = ()  # the keys that a JSON record has only if they are set
    flow_rows: tuple[str, str] | None = None  # a column, and the pattern that it matches in a flow
    footer: str = ""  # a pattern for the start of the lines that summarise the flows
    has_other_logs: bool = False  # whether the sensor writes other logs beside those of its flows
    durations: tuple[str, ...] = ()  # the features whose unit varies, and becomes microseconds
    time_unit: str = ""  # of a time that is a small number, as from a clock that starts in 1970
    date_order: str = ""  # in a date such as 04/03/2024, unless the file shows another
    has_short_clock: bool = False  # whether its times may be on a 12-hour clock, without AM or PM
    codes: Mapping[str, str] = field(default_factory=dict)  # numeric label: its meaning
    families: Mapping[str, str] = field(default_factory=dict)  # label: its class; * is any text
    undetermined: tuple[str, ...] = ()  # labels that are neither normal nor attack; * is any text
    attack_by_day: Mapping[str, str] = field(default_factory=dict)  # day in a file's name: attack
    # column: its letter case. Other symbols keep their case, which may carry meaning.
    cases: Mapping[str, Callable[[str], str]] = field(default_factory=_LOWER_CASE.copy)
    case_exceptions: tuple[str, ...] = ()  # symbols that `cases` must not change
    unset: str | None = None  # the symbol that replaces a gap in a symbolic feature
    zeros: tuple[str, ...] = ()  # the numbers that stand for such a gap

    @cached_property
    def names(self) -> dict[str, str]:
        """Map the `name_key` of each known column to our name for that column."""
        own = {name_key(name): name for name in (*self.features, *self.labels, *self.set_aside)}
        return own | {name_key(alias): name for alias, name in self.aliases.items()}

    def class_of(self, label: str) -> str:
        """Return the value of `y` for a label in its standard spelling."""
        if name_key(label) in PLACEHOLDERS or "background" in name_words(label).split():
            return UNDETERMINED
        return label if label == NORMAL else self._listed_class(label) or label

    def knows(self, label: str) -> bool:
        return self._listed_class(label) is not None

    def _listed_class(self, label: str) -> str | None:
        classes = dict.fromkeys(self.undetermined, UNDETERMINED) | dict(self.families)
        return next((y for pattern, y in classes.items() if fnmatchcase(label, pattern)), None)


def words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


def pairs(text: str) -> dict[str, str]:
    return dict(pair.split("=") for pair in text.split())

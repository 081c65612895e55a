"""The known formats: the columns and labels that each exporter and public data set writes.

To add one, describe it here and list it in `FORMATS`.
"""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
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
_WORD_BREAK = re.compile(r"[\W_]+|(?<=[a-z\d])(?=[A-Z])")


def _lower(symbol: str) -> str:
    return symbol.lower().rstrip(".") or symbol


_LOWER_CASE = dict.fromkeys(("proto", "protocol", "protocol_type", "service"), _lower)


@lru_cache(maxsize=1024)
def name_key(name: str) -> str:
    """Remove case, spaces and punctuation from a column's name, so that spellings compare equal."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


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
    key: Callable[[str], str] = name_key  # what the spellings of a column's name have in common
    signature: tuple[str, ...] = ()  # A header with more than half of these has this format.
    marks: tuple[tuple[str, ...], ...] = ()  # So has a header with every name of one of these.
    headerless: tuple[tuple[str, ...], ...] = ()  # the column orders of files without a header
    headerless_start: str = ""  # a pattern for such a file's first row, with commas between cells
    names_meta: bool = False  # whether `meta` has our names for its columns, and not the file's
    optional: tuple[str, ...] = ()  # the keys that a JSON record has only if they are set
    flow_rows: tuple[str, str] = ("", "")  # a column, and the pattern that it matches in a flow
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
    # column: what gives its symbols one spelling. Others keep their case, which may carry meaning.
    spellings: Mapping[str, Callable[[str], str]] = field(default_factory=_LOWER_CASE.copy)
    unset: str | None = None  # the symbol that replaces a gap in a symbolic feature
    zeros: tuple[str, ...] = ()  # the numbers that stand for such a gap

    @cached_property
    def _names(self) -> dict[str, str]:
        own = {name: name for name in (*self.features, *self.labels, *self.set_aside)}
        return {self.key(written): name for written, name in (own | dict(self.aliases)).items()}

    def our_name(self, written: str) -> str | None:
        """Return our name for a column, or None if the format does not list it."""
        return self._names.get(self.key(written))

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


PROTOCOLS = pairs("""
    1=icmp 2=igmp 4=ipip 6=tcp 8=egp 17=udp 33=dccp 41=ipv6 46=rsvp 47=gre 50=esp 51=ah 58=ipv6-icmp
    88=eigrp 89=ospf 103=pim 112=vrrp 115=l2tp 132=sctp 137=mpls icmp6=ipv6-icmp icmpv6=ipv6-icmp
""")


def protocol_name(written: str) -> str:
    """Return one spelling of an IP protocol's name or number, in lower case."""
    text = re.sub(r"^0+(?=\d)|(_ip|\.0)$", "", _lower(written.strip()))
    return PROTOCOLS.get(text, text)


# The programs that export flows

_CIC_WORDS = pairs("""
    total=tot length=len packets=pkt packet=pkt pkts=pkt bytes=byts count=cnt average=avg of=
    variance=var forward=fwd backward=bwd segment=seg bulk=b blk=b cwr=cwe size=size win=win
""")
_CIC_WORD = re.compile(f"({'|'.join(_CIC_WORDS)}|tot|len|pkt|byts|avg|[fb]wd|seg|cnt|cwe)")


@lru_cache(maxsize=1024)
def _cic_key(name: str) -> str:
    """CICFlowMeter's versions, and copies of its data sets, shorten and reorder the same words."""
    parts = _CIC_WORD.split(name_key(name))
    return " ".join(sorted(filter(None, (_CIC_WORDS.get(part, part) for part in parts))))


CIC = Format(
    "cicflowmeter",
    features=words("""
        protocol flow_duration total_fwd_packets total_backward_packets total_length_of_fwd_packets
        total_length_of_bwd_packets fwd_packet_length_max fwd_packet_length_min
        fwd_packet_length_mean fwd_packet_length_std bwd_packet_length_max bwd_packet_length_min
        bwd_packet_length_mean bwd_packet_length_std flow_bytes_s flow_packets_s flow_iat_mean
        flow_iat_std flow_iat_max flow_iat_min fwd_iat_total fwd_iat_mean fwd_iat_std fwd_iat_max
        fwd_iat_min bwd_iat_total bwd_iat_mean bwd_iat_std bwd_iat_max bwd_iat_min fwd_psh_flags
        bwd_psh_flags fwd_urg_flags bwd_urg_flags fwd_header_length bwd_header_length fwd_packets_s
        bwd_packets_s min_packet_length max_packet_length packet_length_mean packet_length_std
        packet_length_variance fin_flag_count syn_flag_count rst_flag_count psh_flag_count
        ack_flag_count urg_flag_count cwe_flag_count ece_flag_count down_up_ratio
        average_packet_size avg_fwd_segment_size avg_bwd_segment_size fwd_avg_bytes_bulk
        fwd_avg_packets_bulk fwd_avg_bulk_rate bwd_avg_bytes_bulk bwd_avg_packets_bulk
        bwd_avg_bulk_rate subflow_fwd_packets subflow_fwd_bytes subflow_bwd_packets
        subflow_bwd_bytes init_win_bytes_forward init_win_bytes_backward act_data_pkt_fwd
        min_seg_size_forward active_mean active_std active_max active_min idle_mean idle_std
        idle_max idle_min
    """),
    labels=("attack_type", "label"),
    set_aside={"flow_id": IDENTIFIER, "timestamp": TIME, "attempted_category": SECOND_LABEL}
    | {"fwd_header_length_1": REPEAT}
    # CIC-DDoS2019 adds a request's URL, and a direction that it takes from the addresses.
    | {"simillarhttp": IDENTIFIER, "inbound": ADDRESS},
    key=_cic_key,
    signature=words("flow_duration total_fwd_packets flow_bytes_s flow_iat_mean fwd_iat_mean"),
    date_order="dmy",
    has_short_clock=True,
    codes=BINARY,
    spellings={},
)
_CIC_DURATION = re.compile("_iat_|^(flow_duration|active_|idle_)")
CIC = replace(CIC, durations=tuple(filter(_CIC_DURATION.search, CIC.features)))
# The Python port counts whole frames where the Java program counts payloads.
CIC_PYTHON = replace(CIC, name="cicflowmeter-python", has_short_clock=False)

NETFLOW = Format(
    "netflow",
    features=words("""
        protocol l7_proto in_bytes in_pkts out_bytes out_pkts tcp_flags client_tcp_flags
        server_tcp_flags flow_duration_milliseconds duration_in duration_out min_ttl max_ttl
        longest_flow_pkt shortest_flow_pkt min_ip_pkt_len max_ip_pkt_len src_to_dst_second_bytes
        dst_to_src_second_bytes retransmitted_in_bytes retransmitted_in_pkts
        retransmitted_out_bytes retransmitted_out_pkts src_to_dst_avg_throughput
        dst_to_src_avg_throughput num_pkts_up_to_128_bytes num_pkts_128_to_256_bytes
        num_pkts_256_to_512_bytes num_pkts_512_to_1024_bytes num_pkts_1024_to_1514_bytes
        tcp_win_max_in tcp_win_max_out icmp_type icmp_ipv4_type dns_query_type dns_ttl_answer
        ftp_command_ret_code
    """),
    labels=("attack", "label"),
    set_aside=dict.fromkeys(("dns_query_id", "dataset"), IDENTIFIER),
    signature=words("ipv4_src_addr l4_dst_port in_bytes in_pkts out_bytes l7_proto tcp_flags"),
    codes=BINARY,
    spellings={},
)

_CONN_FIELDS = words("""
    proto service duration orig_bytes resp_bytes conn_state local_orig local_resp missed_bytes
    history orig_pkts orig_ip_bytes resp_pkts resp_ip_bytes
""")
_CONN_LOG = (
    *words("ts uid id.orig_h id.orig_p id.resp_h id.resp_p"),
    *_CONN_FIELDS,
    "tunnel_parents",
)
ZEEK = Format(
    "zeek",
    features=tuple(name for name in _CONN_FIELDS if not name.startswith("local_")),
    symbolic=words("proto service conn_state local_orig local_resp history"),
    labels=("detailed_label", "label"),
    set_aside={"ts": TIME, "uid": IDENTIFIER, "id.orig_h": ADDRESS, "id.orig_p": PORT}
    | {"id.resp_h": ADDRESS, "id.resp_p": PORT}
    # The first two come from the addresses and from the sensor's list of its own networks.
    | dict.fromkeys(("local_orig", "local_resp", "tunnel_parents"), IDENTIFIER)
    # Newer versions and optional scripts add these, so a model must not depend on them.
    | dict.fromkeys(words("ip_proto failed_service speculative_service"), UNLISTED),
    aliases={"det_label": "detailed_label"},
    signature=words("id.orig_h conn_state missed_bytes orig_pkts resp_ip_bytes"),
    marks=(words("uid id.orig_h id.resp_p proto conn_state"),),
    headerless=(_CONN_LOG, (*_CONN_LOG, "ip_proto")),  # as `tail` and `zeek-cut` give them
    headerless_start=STARTS_WITH_TIME,
    optional=_CONN_FIELDS,
    has_other_logs=True,
    time_unit="s",
    codes=BINARY,
    spellings={"proto": _lower, "service": _lower, "conn_state": str.upper},
    unset="-",
)

_EVE_KEYS = words("""
    proto app_proto flow.pkts_toserver flow.pkts_toclient flow.bytes_toserver flow.bytes_toclient
    flow.age flow.state tcp.state tcp.tcp_flags tcp.tcp_flags_ts tcp.tcp_flags_tc
""")
# A flow event's other keys vary with the traffic, so they would give each file other features.
SURICATA = Format(
    "suricata",
    features=tuple(key.replace(".", "_") for key in _EVE_KEYS),
    symbolic=words("proto app_proto flow_state tcp_state"),
    hexadecimal=words("tcp_tcp_flags tcp_tcp_flags_ts tcp_tcp_flags_tc"),
    is_closed=True,
    set_aside={"flow_start": TIME, "flow_end": TIME, "flow_action": VERDICT},
    marks=(words("flow_pkts_toserver flow_bytes_toserver flow_age"),),
    optional=(*_EVE_KEYS, "src_port", "dest_port"),
    flow_rows=("event_type", "flow"),
    has_other_logs=True,
)

_EVE_ONE_WAY = words("""
    proto app_proto netflow.pkts netflow.bytes netflow.age netflow.min_ttl netflow.max_ttl
    tcp.tcp_flags
""")
SURICATA_NETFLOW = replace(
    SURICATA,
    name="suricata-netflow",
    features=tuple(key.replace(".", "_") for key in _EVE_ONE_WAY),
    set_aside={"netflow_start": TIME, "netflow_end": TIME},
    marks=(words("netflow_pkts netflow_bytes netflow_age"),),
    optional=(*_EVE_ONE_WAY, "src_port", "dest_port"),
    flow_rows=("event_type", "netflow"),
)

NFSTREAM = Format(
    "nfstream",
    features=("protocol", "ip_version"),
    set_aside=dict.fromkeys(
        words("requested_server_name client_fingerprint server_fingerprint user_agent"), IDENTIFIER
    )
    # The application is often guessed from the address or the port.
    | dict.fromkeys(
        words("""
            application_name application_category_name application_is_guessed
            application_confidence content_type splt_direction splt_ps splt_piat_ms
            system_process_pid system_process_name
        """),
        UNLISTED,
    ),
    signature=words("bidirectional_duration_ms bidirectional_packets src2dst_bytes dst2src_bytes"),
    time_unit="ms",
)

_NFDUMP_CSV = (
    *words("ts te td sa da sp dp pr flg fwd stos ipkt ibyt opkt obyt in out sas das smk dmk dtos"),
    *words("dir nh nhb svln dvln ismc odmc idmc osmc"),
    *(f"mpls{number}" for number in range(1, 11)),
    *words("cl sl al ra eng exid tr"),
)
NFDUMP_TIMES = ("Date first seen", "Date flow start", "Event time")  # as its text names them
NFDUMP = Format(
    "nfdump",
    features=words("proto duration packets bytes flags tos out_packets out_bytes fwd_status"),
    symbolic=("proto", "flags"),
    set_aside=dict.fromkeys(words("ts t_first t_last t_received tr received"), TIME)
    | dict.fromkeys(words("smk dmk nh nhb ismc odmc idmc osmc ra ip4_router ip6_router"), ADDRESS)
    | dict.fromkeys(words("in out svln dvln eng exid export_sysid ident"), IDENTIFIER)
    | {"cnt": INDEX}
    # Only some of its outputs have these, and a model of one output must serve for the others.
    | dict.fromkeys(words("type sampled af flows bps pps bpp dtos dir cl sl al"), UNLISTED),
    # These are the names in its older CSV, then in its text, then in its JSON and newer CSV.
    aliases=pairs("""
        pr=proto td=duration ipkt=packets ibyt=bytes flg=flags stos=tos opkt=out_packets
        obyt=out_bytes fwd=fwd_status
        in_pkt=packets in_byte=bytes out_pkt=out_packets out_byte=out_bytes
        in_packets=packets in_bytes=bytes tcp_flags=flags src_tos=tos
    """),
    signature=words("td sa da flg ipkt ibyt opkt"),
    marks=(
        words("ts td sa da"),  # a few columns cut from its CSV
        words("firstSeen proto srcAddr srcPort dstAddr dstPort"),  # CSV since 1.7.5
        *((time, "Src IP Addr", "Dst IP Addr") for time in NFDUMP_TIMES),  # text
    ),
    headerless=(_NFDUMP_CSV,),
    headerless_start=STARTS_WITH_TIME,
    # Version 1.6 prints six flags, and 1.7 eight.
    spellings={"proto": protocol_name, "flags": lambda flags: flags.rjust(8, ".")},
    footer="(Summary|Time window|Total (flows|records) processed|Sys:|No match)",
)
# A record's other keys vary with the version and the traffic.
NFDUMP_JSON = replace(
    NFDUMP,
    is_closed=True,
    signature=(),
    marks=tuple(("in_packets", "in_bytes", f"src{version}_addr") for version in (4, 6)),
    optional=words("""
        tcp_flags src_tos out_packets out_bytes fwd_status src_port dst_port src4_addr dst4_addr
        src6_addr dst6_addr
    """),
)

ARGUS = Format(
    "argus",
    symbolic=words("proto state dir flgs"),
    spellings={"proto": protocol_name},  # `ra -nn` prints numbers.
    set_aside=dict.fromkeys(words("srctcpbase dsttcpbase sipid dipid srcid svid dvid"), IDENTIFIER)
    | dict.fromkeys(words("rank offset"), INDEX)
    | dict.fromkeys(words("sco dco inode smpls dmpls"), ADDRESS)
    | {"idletime": TIME},  # It runs until the moment at which the records are printed.
    signature=words("SrcAddr Sport Dur TotPkts TotBytes SrcBytes sTos"),
    marks=(words("StartTime SrcAddr Sport TotPkts"),),
    flow_rows=("proto", "(?!man$).*"),  # The others are the sensor's own status records.
    footer="Total[Rr]ecords ",
    time_unit="s",
    # These are CTU-13's labels. Its authors vouch only for the flows from their own hosts.
    undetermined=("flow=to-*",),
    families={"flow=*botnet*": "botnet", "flow=*normal*": NORMAL, "legitimate": NORMAL},
)

SILK = Format(
    "silk",
    symbolic=words("flags initialf sessionf initialflags sessionflags attribut attributes"),
    set_aside=dict.fromkeys(words("sen in out cla type"), IDENTIFIER)
    | dict.fromkeys(("scc", "dcc"), ADDRESS),
    marks=(words("sIP dIP pro"), words("sIP dIP sPort dPort protocol sTime packets")),
)

YAF = Format(
    "yaf",
    symbolic=words("iflags uflags riflags ruflags end_reason"),
    set_aside=dict.fromkeys(("tag", "rtag"), IDENTIFIER),  # VLANs
    signature=words("iflags uflags riflags ruflags roct"),
    unset="0",
    zeros=("0",),
)

GOFLOW = Format(
    "goflow2",
    set_aside=dict.fromkeys(words("bgp_communities mpls_ip ipv6_routing_header_addresses"), ADDRESS)
    | {"ipv6_flow_label": IDENTIFIER}
    | dict.fromkeys(words("type sampling_rate mpls_ttl layer_stack layer_size"), UNLISTED),
    marks=(words("sampler_address sequence_num bytes packets"),),
)

TRANALYZER = Format(
    "tranalyzer",
    set_aside=dict.fromkeys(words("srcipcc srciporg dstipcc dstiporg srcmac_dstmac_nump"), ADDRESS)
    | dict.fromkeys(words("dstportclassn dstportclass"), PORT)
    | dict.fromkeys(words("tcpiseqn tcptms tcptmer tcpbtm tcputm icmppfindex"), IDENTIFIER),
    marks=(words("flowInd timeFirst timeLast"),),
)

FLOW_TOOLS = Format(
    "flow-tools",
    set_aside=dict.fromkeys(words("unix_nsecs sysuptime first last"), UNLISTED),  # clocks
    marks=(words("unix_secs dpkts doctets"),),
)

_VPC_COLUMNS = words("""
    version account_id interface_id srcaddr dstaddr srcport dstport protocol packets bytes start end
    action log_status
""")
AWS_VPC = Format(
    "aws-vpc",
    set_aside=dict.fromkeys(words("version region sublocation_type"), UNLISTED),
    marks=(words("srcaddr dstaddr log_status"),),
    headerless=(_VPC_COLUMNS,),
    headerless_start=r"2,\w+,eni-",
    flow_rows=("log_status", "ok"),  # The others report an interval without data.
)

# The public data sets

_KDD_FEATURES = words("""
    duration protocol_type service flag src_bytes dst_bytes land wrong_fragment urgent hot
    num_failed_logins logged_in num_compromised root_shell su_attempted num_root
    num_file_creations num_shells num_access_files num_outbound_cmds is_host_login is_guest_login
    count srv_count serror_rate srv_serror_rate rerror_rate srv_rerror_rate same_srv_rate
    diff_srv_rate srv_diff_host_rate dst_host_count dst_host_srv_count dst_host_same_srv_rate
    dst_host_diff_srv_rate dst_host_same_src_port_rate dst_host_srv_diff_host_rate
    dst_host_serror_rate dst_host_srv_serror_rate dst_host_rerror_rate dst_host_srv_rerror_rate
""")
KDD_TRAINING_ATTACKS = {
    "dos": words("neptune smurf back teardrop pod land"),
    "probe": words("satan ipsweep portsweep nmap"),
    "r2l": words("warezclient guess_passwd warezmaster imap ftp_write multihop phf spy"),
    "u2r": words("buffer_overflow rootkit loadmodule perl"),
}
KDD_TEST_ONLY_ATTACKS = {
    "dos": words("apache2 processtable mailbomb udpstorm"),
    "probe": words("mscan saint"),
    "r2l": words("snmpguess snmpgetattack named sendmail xlock xsnoop worm"),
    "u2r": words("httptunnel ps xterm sqlattack"),
}


def _kdd_service(name: str) -> str:
    return name.upper() if name.upper() in ("IRC", "X11", "Z39_50") else _lower(name)


KDD = Format(
    "kdd",
    features=_KDD_FEATURES,
    symbolic=("protocol_type", "service", "flag"),
    labels=words("attack attack_type subclass label labels outcome class xattack target"),
    set_aside={"difficulty": DIFFICULTY},
    aliases=pairs("""
        level=difficulty difficulty_level=difficulty difficulty_score=difficulty score=difficulty
        last_flag=difficulty success_pred=difficulty is_hot_login=is_host_login
    """)
    | {f"l{name}": name for name in _KDD_FEATURES[12:20]},  # as OpenML has them
    signature=words("protocol_type wrong_fragment num_failed_logins logged_in srv_count"),
    headerless=(
        _KDD_FEATURES,
        (*_KDD_FEATURES, "label"),
        (*_KDD_FEATURES, "label", "difficulty"),
    ),
    names_meta=True,
    spellings={"protocol_type": _lower, "service": _kdd_service, "flag": str.upper},
    families={
        attack: family
        for attacks in (KDD_TRAINING_ATTACKS, KDD_TEST_ONLY_ATTACKS)
        for family, names in attacks.items()
        for attack in names
    },
)

_KYOTO_STATISTICS = words("""
    duration service src_bytes dst_bytes count same_srv_rate serror_rate srv_serror_rate
    dst_host_count dst_host_srv_count dst_host_same_src_port_rate dst_host_serror_rate
    dst_host_srv_serror_rate flag
""")
KYOTO_DETECTORS = ("ids_detection", "malware_detection", "ashula_detection")
_KYOTO_ENDPOINTS = {
    "src_ip": ADDRESS,
    "src_port": PORT,
    "dst_ip": ADDRESS,
    "dst_port": PORT,
    "start_time": TIME,
}
KYOTO = Format(
    "kyoto",
    features=(*_KYOTO_STATISTICS, "protocol"),
    symbolic=("service", "flag", "protocol"),
    labels=("label",),
    set_aside=dict.fromkeys(KYOTO_DETECTORS, VERDICT)
    | _KYOTO_ENDPOINTS
    | {"second_duration": REPEAT},
    aliases=pairs("""
        source_bytes=src_bytes destination_bytes=dst_bytes source_ip_address=src_ip
        source_port_number=src_port destination_ip_address=dst_ip destination_port_number=dst_port
    """),
    signature=(*KYOTO_DETECTORS, "dst_host_same_src_port_rate", "start_time"),
    # The older release is reported to end in a second duration.
    headerless=tuple(
        (*_KYOTO_STATISTICS, *KYOTO_DETECTORS, "label", *_KYOTO_ENDPOINTS, last)
        for last in ("protocol", "second_duration")
    ),
    names_meta=True,
    spellings={"protocol": _lower, "service": _lower, "flag": str.upper},
    codes={"1": "normal", "-1": "known attack", "-2": "unknown attack"},
    families={"known attack": "attack", "unknown attack": "attack"},
)

UNSW = Format(
    "unsw-nb15",
    features=words("""
        dur proto service state spkts dpkts sbytes dbytes rate sttl dttl sload dload sloss dloss
        sinpkt dinpkt sjit djit swin stcpb dtcpb dwin tcprtt synack ackdat smean dmean trans_depth
        response_body_len ct_srv_src ct_state_ttl ct_dst_ltm ct_src_dport_ltm ct_dst_sport_ltm
        ct_dst_src_ltm is_ftp_login ct_ftp_cmd ct_flw_http_mthd ct_src_ltm ct_srv_dst
        is_sm_ips_ports
    """),
    symbolic=("proto", "service", "state"),
    labels=("attack_cat", "label"),
    set_aside={"id": IDENTIFIER, "srcip": ADDRESS, "sport": PORT, "dstip": ADDRESS, "dsport": PORT}
    | {"stime": TIME, "ltime": TIME},
    aliases=pairs("""
        smeansz=smean dmeansz=dmean res_bdy_len=response_body_len sintpkt=sinpkt dintpkt=dinpkt
    """),
    signature=words("sttl dttl ct_state_ttl ct_srv_src ct_dst_ltm"),
    # The four files of the whole capture have no header.
    headerless=(
        words("""
            srcip sport dstip dsport proto state dur sbytes dbytes sttl dttl sloss dloss service
            sload dload spkts dpkts swin dwin stcpb dtcpb smean dmean trans_depth response_body_len
            sjit djit stime ltime sinpkt dinpkt tcprtt synack ackdat is_sm_ips_ports ct_state_ttl
            ct_flw_http_mthd is_ftp_login ct_ftp_cmd ct_srv_src ct_srv_dst ct_dst_ltm ct_src_ltm
            ct_src_dport_ltm ct_dst_sport_ltm ct_dst_src_ltm attack_cat label
        """),
    ),
    names_meta=True,
    codes=BINARY,
    spellings=_LOWER_CASE | {"state": lambda s: "no" if s.lower() == "no" else s.upper()},
    families={"backdoors": "backdoor"},
)

LUFLOW = Format(
    "luflow",
    features=words("""
        avg_ipt bytes_in bytes_out duration entropy num_pkts_in num_pkts_out proto total_entropy
    """),
    labels=("label",),
    # The addresses are the numbers of autonomous systems.
    set_aside={"dest_ip": ADDRESS, "dest_port": PORT, "src_ip": ADDRESS, "src_port": PORT}
    | {"time_end": TIME, "time_start": TIME},
    signature=words("avg_ipt total_entropy num_pkts_in num_pkts_out"),
    undetermined=("outlier",),
    spellings={"proto": _lower},
)

ISCX = Format(
    "iscx2012",
    features=words("""
        app_name total_source_bytes total_destination_bytes total_destination_packets
        total_source_packets direction source_tcp_flags_description
        destination_tcp_flags_description protocol_name
    """),
    symbolic=words("""
        app_name direction source_tcp_flags_description destination_tcp_flags_description
        protocol_name
    """),
    labels=("tag", "label"),
    set_aside={
        "source": ADDRESS,
        "sourcePort": PORT,
        "destination": ADDRESS,
        "destinationPort": PORT,
    }
    | {"startDateTime": TIME, "stopDateTime": TIME, "sensorInterfaceId": IDENTIFIER}
    | {"generated": TIME, "startTime": TIME}
    | {
        f"{end}PayloadAs{form}": PAYLOAD
        for end in ("source", "destination")
        for form in ("Base64", "UTF")
    },
    signature=words("app_name total_source_bytes total_destination_packets protocol_name"),
    codes=BINARY,
    attack_by_day={"jun13": "infiltration", "jun14": "http dos", "jun15": "ddos"}
    | dict.fromkeys(("jun12", "jun16", "jun17"), "brute force"),
    unset="N/A",
)

_TON_IOT_SYMBOLS = words("""
    proto service conn_state dns_aa dns_rd dns_ra dns_rejected ssl_version ssl_cipher
    ssl_resumed ssl_established ssl_issuer http_method http_uri
    http_user_agent http_orig_mime_types http_resp_mime_types weird_name weird_addl weird_notice
""")
TON_IOT = Format(
    "ton-iot",
    symbolic=_TON_IOT_SYMBOLS,
    labels=("type", "label"),
    set_aside=dict.fromkeys(words("dns_query ssl_subject http_referrer"), IDENTIFIER),  # hosts
    signature=words("""
        src_ip src_bytes dst_bytes conn_state src_ip_bytes dns_qclass ssl_cipher http_method
        weird_name
    """),
    codes=BINARY,
)

BOT_IOT = Format(
    "bot-iot",
    symbolic=words("flgs proto state"),
    labels=("category", "attack"),
    set_aside=dict.fromkeys(("sco", "dco"), ADDRESS),  # the addresses' countries
    marks=(words("pkSeqID saddr"), words("saddr seq stddev srate drate")),
    codes=BINARY,
)

CIDDS = Format(
    "cidds",
    symbolic=("proto", "flags"),
    labels=("attack_type", "class", "label"),
    marks=(words("date_first_seen src_ip_addr src_pt dst_pt"),),
    undetermined=("suspicious",),  # The external server's flows were labelled by their ports.
)

_UGR_COLUMNS = words("te td sa da sp dp pr flg fwd stos pkt byt label")
UGR = Format(
    "ugr16",
    features=words("byt flg fwd pkt pr stos td"),
    symbolic=("pr", "flg"),
    labels=("label", "type"),
    marks=(_UGR_COLUMNS[:-1],),
    headerless=(_UGR_COLUMNS,),
    headerless_start=STARTS_WITH_TIME,
    undetermined=("blacklist",),  # Only the flow's address is known to be suspect.
)

_EDGE_SYMBOLS = words("""
    http_request_method http_request_version dns_qry_name_len
    mqtt_conack_flags mqtt_protoname mqtt_topic
""")
EDGE_IIOT = Format(
    "edge-iiotset",
    features=_EDGE_SYMBOLS,
    symbolic=_EDGE_SYMBOLS,
    labels=("attack_type", "attack_label"),
    set_aside=dict.fromkeys(words("arp_src_proto_ipv4 arp_dst_proto_ipv4"), ADDRESS)
    | dict.fromkeys(words("tcp_ack_raw dns_qry_name http_referer"), IDENTIFIER)
    | dict.fromkeys(words("http_file_data http_request_full_uri http_request_uri_query"), UNLISTED)
    | dict.fromkeys(words("tcp_options tcp_payload mqtt_msg"), UNLISTED),
    signature=words("arp_hw_size icmp_seq_le mqtt_conack_flags mbtcp_trans_id attack_label"),
    codes=BINARY,
    # Its files spell an absent field in both ways, and the spelling would give away the file.
    unset="0",
    zeros=("0", "0.0"),
)

TABLE = Format("table")  # any other table
# Of two formats that match a header equally well, the earlier one wins.
FORMATS = (
    *(KDD, KYOTO, UNSW, CIC, NETFLOW, LUFLOW, ZEEK, ISCX, TON_IOT, BOT_IOT, CIDDS, UGR, EDGE_IIOT),
    *(NFSTREAM, SURICATA, SURICATA_NETFLOW, NFDUMP, NFDUMP_JSON, ARGUS, SILK, YAF, GOFLOW),
    *(TRANALYZER, FLOW_TOOLS, AWS_VPC, CIC_PYTHON),
)


def recognise(names: Sequence[str]) -> Format:
    """Return the format whose signature these columns match best, or `TABLE` if none matches."""
    keys = set(map(name_key, names))

    def share(format: Format) -> float:
        if any(keys.issuperset(map(name_key, marks)) for marks in format.marks):
            return 1
        known = set(map(format.our_name, names)) if format.signature else ()
        found = [name for name in format.signature if name in known or name_key(name) in keys]
        return len(found) / max(len(format.signature), 1)

    best = max(FORMATS, key=share)
    if share(best) <= 0.5:
        return TABLE
    return CIC_PYTHON if best is CIC and _is_python_port(names) else best


def _is_python_port(names: Sequence[str]) -> bool:
    """The port has the Java program's names, but their case, their order and its ids differ.

    Two of the three suffice, because people rename, sort and delete columns.
    """
    places = {name_key(name): i for i, name in enumerate(names)}
    if not {"flowbytss", "totfwdpkts"} <= places.keys():
        return False
    has_its_order = places["flowbytss"] < places["totfwdpkts"]
    has_its_ids = "srcip" in places and "flowid" not in places
    return ("flow_byts_s" in names) + has_its_order + has_its_ids >= 2


def named(name: str) -> Format:
    """Return the format that `Flows.format` names."""
    return next((format for format in FORMATS if format.name == name), TABLE)

"""The known formats of flow files. To add one, describe it here and list it in `FORMATS`."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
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


@lru_cache(maxsize=1024)
def name_key(name: str) -> str:
    """Remove case, spaces and punctuation from a column's name, so that spellings compare equal."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


@dataclass(frozen=True)
class Format:
    """The columns and labels that one exporter or data set writes, in any type of file."""

    name: str
    features: tuple[str, ...] = ()  # in the order that X will have
    symbolic: tuple[str, ...] = ()  # the features that hold categories
    labels: tuple[str, ...] = ()  # the label columns, the most specific first
    set_aside: Mapping[str, str] = field(default_factory=dict)  # column: why it is not a feature
    aliases: Mapping[str, str] = field(default_factory=dict)  # another spelling: our column name
    signature: tuple[str, ...] = ()  # A header with more than half of these has this format.
    headerless: tuple[tuple[str, ...], ...] = ()  # the column orders of files without a header
    codes: Mapping[str, str] = field(default_factory=dict)  # numeric label: its meaning
    families: Mapping[str, str] = field(default_factory=dict)  # attack: its class
    undetermined: tuple[str, ...] = ()  # labels that are neither normal nor attack; * is any text
    attack_by_day: Mapping[str, str] = field(default_factory=dict)  # day in a file's name: attack
    cases: Mapping[str, Callable[[str], str]] = field(default_factory=dict)  # column: letter case
    case_exceptions: tuple[str, ...] = ()  # symbols that `cases` must not change
    unset: str | None = None  # the symbol that replaces a gap in a symbolic feature

    @cached_property
    def names(self) -> dict[str, str]:
        """Map the `name_key` of each known column to our name for that column."""
        own = {name_key(name): name for name in (*self.features, *self.labels, *self.set_aside)}
        return own | {name_key(alias): name for alias, name in self.aliases.items()}

    def class_of(self, label: str) -> str:
        """Return the value of `y` for a label in its standard spelling."""
        if label != NORMAL and any(fnmatchcase(label, each) for each in self.undetermined):
            return UNDETERMINED
        return self.families.get(label, label)


def words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


def _pairs(text: str) -> dict[str, str]:
    return dict(pair.split("=") for pair in text.split())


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
KDD = Format(
    "kdd",
    features=_KDD_FEATURES,
    symbolic=("protocol_type", "service", "flag"),
    labels=words("attack attack_type subclass label labels outcome class xattack target"),
    set_aside={"difficulty": DIFFICULTY},
    aliases=_pairs("""
        level=difficulty difficulty_level=difficulty difficulty_score=difficulty score=difficulty
        last_flag=difficulty success_pred=difficulty is_hot_login=is_host_login
    """),
    signature=words("protocol_type wrong_fragment num_failed_logins logged_in srv_count"),
    headerless=(
        _KDD_FEATURES,
        (*_KDD_FEATURES, "label"),
        (*_KDD_FEATURES, "label", "difficulty"),
    ),
    cases={"protocol_type": str.lower, "service": str.lower, "flag": str.upper},
    case_exceptions=("IRC", "X11", "Z39_50"),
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
    aliases=_pairs("""
        source_bytes=src_bytes destination_bytes=dst_bytes source_ip_address=src_ip
        source_port_number=src_port destination_ip_address=dst_ip destination_port_number=dst_port
    """),
    signature=(*KYOTO_DETECTORS, "dst_host_same_src_port_rate", "start_time"),
    # The older release is reported to end in a second duration.
    headerless=tuple(
        (*_KYOTO_STATISTICS, *KYOTO_DETECTORS, "label", *_KYOTO_ENDPOINTS, last)
        for last in ("protocol", "second_duration")
    ),
    cases={"protocol": str.lower, "service": str.lower, "flag": str.upper},
    codes={"1": "normal", "-1": "known attack", "-2": "unknown attack"},
    families={"known attack": "attack", "unknown attack": "attack"},
)

_BINARY = {"0": "normal", "1": "attack"}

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
    aliases=_pairs("""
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
    codes=_BINARY,
    cases={"proto": str.lower, "service": str.lower, "state": str.upper},
    case_exceptions=("no",),
    families={"backdoors": "backdoor"},
)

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
    | {"fwd_header_length_1": REPEAT},
    # These are the spellings of CSE-CIC-IDS2018, then those of CICFlowMeter 4.
    aliases=_pairs("""
        tot_fwd_pkts=total_fwd_packets tot_bwd_pkts=total_backward_packets
        totlen_fwd_pkts=total_length_of_fwd_packets totlen_bwd_pkts=total_length_of_bwd_packets
        fwd_pkt_len_max=fwd_packet_length_max fwd_pkt_len_min=fwd_packet_length_min
        fwd_pkt_len_mean=fwd_packet_length_mean fwd_pkt_len_std=fwd_packet_length_std
        bwd_pkt_len_max=bwd_packet_length_max bwd_pkt_len_min=bwd_packet_length_min
        bwd_pkt_len_mean=bwd_packet_length_mean bwd_pkt_len_std=bwd_packet_length_std
        flow_byts_s=flow_bytes_s flow_pkts_s=flow_packets_s fwd_iat_tot=fwd_iat_total
        bwd_iat_tot=bwd_iat_total fwd_header_len=fwd_header_length bwd_header_len=bwd_header_length
        fwd_pkts_s=fwd_packets_s bwd_pkts_s=bwd_packets_s pkt_len_min=min_packet_length
        pkt_len_max=max_packet_length pkt_len_mean=packet_length_mean pkt_len_std=packet_length_std
        pkt_len_var=packet_length_variance fin_flag_cnt=fin_flag_count syn_flag_cnt=syn_flag_count
        rst_flag_cnt=rst_flag_count psh_flag_cnt=psh_flag_count ack_flag_cnt=ack_flag_count
        urg_flag_cnt=urg_flag_count ece_flag_cnt=ece_flag_count pkt_size_avg=average_packet_size
        fwd_seg_size_avg=avg_fwd_segment_size bwd_seg_size_avg=avg_bwd_segment_size
        fwd_byts_b_avg=fwd_avg_bytes_bulk fwd_pkts_b_avg=fwd_avg_packets_bulk
        fwd_blk_rate_avg=fwd_avg_bulk_rate bwd_byts_b_avg=bwd_avg_bytes_bulk
        bwd_pkts_b_avg=bwd_avg_packets_bulk bwd_blk_rate_avg=bwd_avg_bulk_rate
        subflow_fwd_pkts=subflow_fwd_packets subflow_fwd_byts=subflow_fwd_bytes
        subflow_bwd_pkts=subflow_bwd_packets subflow_bwd_byts=subflow_bwd_bytes
        init_fwd_win_byts=init_win_bytes_forward init_bwd_win_byts=init_win_bytes_backward
        fwd_act_data_pkts=act_data_pkt_fwd fwd_seg_size_min=min_seg_size_forward

        total_fwd_packet=total_fwd_packets total_bwd_packets=total_backward_packets
        total_length_of_fwd_packet=total_length_of_fwd_packets
        total_length_of_bwd_packet=total_length_of_bwd_packets packet_length_min=min_packet_length
        packet_length_max=max_packet_length cwr_flag_count=cwe_flag_count
        fwd_segment_size_avg=avg_fwd_segment_size bwd_segment_size_avg=avg_bwd_segment_size
        fwd_bytes_bulk_avg=fwd_avg_bytes_bulk fwd_packet_bulk_avg=fwd_avg_packets_bulk
        fwd_bulk_rate_avg=fwd_avg_bulk_rate bwd_bytes_bulk_avg=bwd_avg_bytes_bulk
        bwd_packet_bulk_avg=bwd_avg_packets_bulk bwd_bulk_rate_avg=bwd_avg_bulk_rate
        fwd_init_win_bytes=init_win_bytes_forward bwd_init_win_bytes=init_win_bytes_backward
    """),
    signature=words("flow_duration total_fwd_packets flow_bytes_s flow_iat_mean fwd_iat_mean"),
    codes=_BINARY,
)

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
    set_aside=dict.fromkeys(words("dns_query_id dataset input_snmp output_snmp"), IDENTIFIER)
    | dict.fromkeys(words("src_as dst_as ipv4_next_hop"), ADDRESS)
    | dict.fromkeys(words("first_switched last_switched"), TIME),
    signature=words("ipv4_src_addr l4_dst_port in_bytes in_pkts out_bytes l7_proto tcp_flags"),
    codes=_BINARY,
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
    cases={"proto": str.lower},
)

ZEEK = Format(
    "zeek",
    features=words("""
        proto service duration orig_bytes resp_bytes conn_state local_orig local_resp missed_bytes
        history orig_pkts orig_ip_bytes resp_pkts resp_ip_bytes
    """),
    symbolic=words("proto service conn_state local_orig local_resp history"),
    labels=("detailed_label", "label"),
    set_aside={"ts": TIME, "uid": IDENTIFIER, "id.orig_h": ADDRESS, "id.orig_p": PORT}
    | {"id.resp_h": ADDRESS, "id.resp_p": PORT, "tunnel_parents": IDENTIFIER},
    aliases={"det_label": "detailed_label"},
    signature=words("id.orig_h conn_state missed_bytes orig_pkts resp_ip_bytes"),
    codes=_BINARY,
    cases={"proto": str.lower, "service": str.lower, "conn_state": str.upper},
    unset="-",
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
    codes=_BINARY,
    attack_by_day={"jun13": "infiltration", "jun14": "http dos", "jun15": "ddos"}
    | dict.fromkeys(("jun12", "jun16", "jun17"), "brute force"),
    unset="N/A",
)

# This is any other table. Its other symbols keep their case, which may carry meaning.
TABLE = Format(
    "table", cases=dict.fromkeys(words("proto protocol protocol_type service"), str.lower)
)
FORMATS = (KDD, KYOTO, UNSW, CIC, NETFLOW, LUFLOW, ZEEK, ISCX)


def recognise(names: Iterable[str]) -> Format:
    """Return the format whose signature these columns match best, or `TABLE` if none matches."""
    keys = set(map(name_key, names))

    def share(format: Format) -> float:
        known = {format.names.get(name, name) for name in keys}
        found = [name for name in format.signature if name in known or name_key(name) in keys]
        return len(found) / len(format.signature)

    best = max(FORMATS, key=share)
    return best if share(best) > 0.5 else TABLE

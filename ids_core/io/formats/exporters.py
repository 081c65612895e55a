"""The formats of the programs that export flows."""

import re
from dataclasses import replace

from ids_core.data.flows import NORMAL
from ids_core.io.formats.description import (
    ADDRESS,
    BINARY,
    IDENTIFIER,
    INDEX,
    PORT,
    REPEAT,
    SECOND_LABEL,
    STARTS_WITH_TIME,
    TIME,
    UNLISTED,
    VERDICT,
    Format,
    pairs,
    words,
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
    | {"fwd_header_length_1": REPEAT}
    # CIC-DDoS2019 adds a request's URL, and a direction that it takes from the addresses.
    | {"simillarhttp": IDENTIFIER, "inbound": ADDRESS},
    # These are the spellings of CSE-CIC-IDS2018, then of CICFlowMeter 4, then of Parquet copies.
    aliases=pairs("""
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

        fwd_packets_length_total=total_length_of_fwd_packets avg_packet_size=average_packet_size
        bwd_packets_length_total=total_length_of_bwd_packets fwd_act_data_packets=act_data_pkt_fwd
        init_fwd_win_bytes=init_win_bytes_forward init_bwd_win_bytes=init_win_bytes_backward
        cwr_flag_cnt=cwe_flag_count
    """),
    signature=words("flow_duration total_fwd_packets flow_bytes_s flow_iat_mean fwd_iat_mean"),
    date_order="dmy",
    has_short_clock=True,
    codes=BINARY,
    cases={},
)
_CIC_DURATION = re.compile("_iat_|^(flow_duration|active_|idle_)")
CIC = replace(CIC, durations=tuple(filter(_CIC_DURATION.search, CIC.features)))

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
    cases={},
)

_CONN_FEATURES = words("""
    proto service duration orig_bytes resp_bytes conn_state local_orig local_resp missed_bytes
    history orig_pkts orig_ip_bytes resp_pkts resp_ip_bytes
""")
_CONN_LOG = (
    *words("ts uid id.orig_h id.orig_p id.resp_h id.resp_p"),
    *_CONN_FEATURES,
    "tunnel_parents",
)
ZEEK = Format(
    "zeek",
    features=_CONN_FEATURES,
    symbolic=words("proto service conn_state local_orig local_resp history"),
    labels=("detailed_label", "label"),
    set_aside={"ts": TIME, "uid": IDENTIFIER, "id.orig_h": ADDRESS, "id.orig_p": PORT}
    | {"id.resp_h": ADDRESS, "id.resp_p": PORT, "tunnel_parents": IDENTIFIER}
    # Newer versions and optional scripts add these, so a model must not depend on them.
    | dict.fromkeys(words("ip_proto failed_service speculative_service"), UNLISTED),
    aliases={"det_label": "detailed_label"},
    signature=words("id.orig_h conn_state missed_bytes orig_pkts resp_ip_bytes"),
    marks=(words("uid id.orig_h id.resp_p proto conn_state"),),
    headerless=(_CONN_LOG, (*_CONN_LOG, "ip_proto")),  # as `tail` and `zeek-cut` give them
    headerless_start=STARTS_WITH_TIME,
    optional=_CONN_FEATURES,
    has_other_logs=True,
    time_unit="s",
    codes=BINARY,
    cases={"proto": str.lower, "service": str.lower, "conn_state": str.upper},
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
# Its outputs have different fields, so each keeps its own names.
NFDUMP = Format(
    "nfdump",
    features=words("flg ibyt ipkt pr td icmp_type icmp_code fwd_status"),
    symbolic=words("pr flg flags tcp_flags"),
    set_aside=dict.fromkeys(words("ts t_first t_last t_received tr received"), TIME)
    | dict.fromkeys(words("smk dmk nh nhb ismc odmc idmc osmc ra ip4_router ip6_router"), ADDRESS)
    | dict.fromkeys(words("in out svln dvln eng exid export_sysid cnt"), IDENTIFIER)
    | dict.fromkeys(words("type sampled"), UNLISTED),
    signature=words("td sa da flg ipkt ibyt opkt"),
    marks=(
        words("ts td sa da"),  # a few columns cut from its CSV
        words("firstSeen duration proto srcAddr srcPort packets bytes flows"),  # CSV since 1.7.5
        *(("in_packets", "in_bytes", f"src{version}_addr") for version in (4, 6)),  # JSON
        *((time, "Src IP Addr", "Dst IP Addr") for time in NFDUMP_TIMES),  # text
    ),
    headerless=(_NFDUMP_CSV,),
    headerless_start=STARTS_WITH_TIME,
    optional=words("""
        tcp_flags fwd_status icmp_type icmp_code src_port dst_port src4_addr dst4_addr src6_addr
        dst6_addr
    """),
    cases={"pr": str.upper, "proto": str.lower},
    footer=(
        r"(Summary|flows,bytes,packets|\d+(,\d+){5}$|Time window|Total (flows|records) processed"
        r"|Sys:|No match)"
    ),
)

ARGUS = Format(
    "argus",
    symbolic=words("proto state dir flgs"),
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

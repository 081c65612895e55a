"""The formats of public data sets."""

from ids_core.io.formats.description import (
    ADDRESS,
    BINARY,
    DIFFICULTY,
    IDENTIFIER,
    PAYLOAD,
    PORT,
    REPEAT,
    STARTS_WITH_TIME,
    TIME,
    UNLISTED,
    VERDICT,
    Format,
    pairs,
    words,
)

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
    cases={"protocol": str.lower, "service": str.lower, "flag": str.upper},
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
    cases={"proto": str.lower, "service": str.lower, "state": str.upper},
    case_exceptions=("no",),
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
    cases={"proto": str.lower},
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

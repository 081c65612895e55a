"""Each flow's time, addresses, ports and protocol, however they are written."""

import pandas as pd
import pytest

from ids_core.io.endpoints import endpoint_columns, endpoints

MOMENT = "2024-03-01 10:00:00"


@pytest.mark.parametrize(
    "names",
    [
        "ts,id.orig_h,id.orig_p,id.resp_h,id.resp_p,proto",
        "Timestamp,Source IP,Source Port,Destination IP,Destination Port,Protocol",
        "FIRST_SWITCHED,IPV4_SRC_ADDR,L4_SRC_PORT,IPV4_DST_ADDR,L4_DST_PORT,PROTOCOL",
        "flowStartSeconds,sourceIPv4Address,sourceTransportPort,destinationIPv4Address,"
        "destinationTransportPort,protocolIdentifier",
        "stime,srcip,sport,dstip,dsport,proto",
        "sTime,sIP,sPort,dIP,dPort,pro",
        "te,sa,sp,da,dp,pr",
        "frame.time,ip.src_host,tcp.srcport,ip.dst_host,tcp.dstport,ip.proto",
        "timestamp,ip_src,port_src,ip_dst,port_dst,ip_proto",
        "time,ipaddr SRC_IP,uint16 SRC_PORT,DestIP_s,dest_port_zeek,proto",
        "@timestamp,source.ip,source.port,destination.ip,destination.port,network.transport",
    ],
)
def test_common_names(names, read):
    flows = read(f"{names},size\n1709287200,192.0.2.1,5000,192.0.2.2,53,17,9\n")
    assert endpoints(flows).iloc[0].to_dict() == {
        "time": pd.Timestamp(MOMENT, tz="UTC"),
        **{"source_ip": "192.0.2.1", "source_port": 5000},
        **{"destination_ip": "192.0.2.2", "destination_port": 53, "protocol": "udp"},
    }


@pytest.mark.parametrize("time", ["10:00:00", MOMENT, "1709287200"])
@pytest.mark.parametrize("name", ["Time", "Timestamp"])
def test_a_date_beside_the_time(name, time, read):
    flows = read(f"Date,{name},size\n2024-03-01,{time},5\n")
    assert endpoints(flows)["time"].tolist() == [pd.Timestamp(MOMENT, tz="UTC")]


def test_the_start_is_preferred_and_absent_roles_are_left_out(read):
    flows = read("end_time,start_time,src_bytes\n1709287209,1709287200,5\n")
    assert endpoint_columns(flows) == {"time": ["start_time"]}
    assert endpoints(read("a,b\n1,2\n")).shape == (1, 0)


def test_ports_joined_to_addresses_and_ports_that_are_none(read):
    flows = read("size,src,dport\n1,192.0.2.1:80,0x35\n2,[2001:db8::1]:443,http\n3,::1,70000\n")
    ends = endpoints(flows.take([2, 1, 0])).sort_index()
    assert ends["source_ip"].tolist() == ["192.0.2.1", "2001:db8::1", "::1"]
    assert ends["source_port"].tolist() == [80, 443, pd.NA]
    assert ends["destination_port"].tolist() == [53, 80, pd.NA]

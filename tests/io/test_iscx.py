"""ISCX2012, on files made from its schema, with the faults reported of the originals."""

import gzip
import io
import re

import pandas as pd
import pytest

from ids_core import iter_flows, read_flows

FLOW = {
    "appName": "HTTPWeb",
    "totalSourceBytes": 300,
    "totalDestinationBytes": 200,
    "totalDestinationPackets": 4,
    "totalSourcePackets": 5,
    "sourcePayloadAsBase64": "R0VU",
    "sourcePayloadAsUTF": "GET /?a=1&b=2\0\x01 <Tag>Attack</Tag>\n&#0; <",
    "destinationPayloadAsBase64": "",
    "destinationPayloadAsUTF": "",
    "direction": "L2R",
    "sourceTCPFlagsDescription": "F,S,A",
    "destinationTCPFlagsDescription": "N/A",
    "source": "192.0.2.1",
    "protocolName": "tcp_ip",
    "sourcePort": 5000,
    "destination": "192.0.2.2",
    "destinationPort": 80,
    "startDateTime": "2010-06-14T10:00:00",
    "stopDateTime": "2010-06-14T10:00:02",
    "Tag": "Normal",
}
FLOWS = [FLOW, FLOW | {"appName": "AT&T", "totalSourceBytes": 301, "Tag": "Attack"}] * 5


def xml(name, flows=FLOWS):
    records = (
        f"<{name}>\n" + "".join(f"<{k}>{v}</{k}>\n" for k, v in flow.items()) + f"</{name}>\n"
        for flow in flows
    )
    root = '<dataroot xmlns:od="urn:schemas-microsoft-com:officedata" generated="2014-03-11">'
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{root}\n{"".join(records)}</dataroot>\n'


def test_the_made_up_flow_follows_the_schema(samples_dir):
    schema = (samples_dir / "iscx2012" / "TestbedWedJun16-2Flows.xsd").read_text()
    assert re.findall(r'element name="(\w+)" minOccurs', schema) == list(FLOW)


def test_payloads_are_removed_wherever_a_block_ends(write, small_blocks):
    path = write(xml("TestbedMonJun14Flows"), "renamed.xml")
    flows = read_flows(path)
    assert flows.X.iloc[1].tolist() == ["AT&T", 301, 200, 4, 5, "L2R", "F,S,A", "N/A", "tcp_ip"]
    assert flows.y.tolist() == ["normal", "http dos"] * 5
    assert flows.meta["source"][0] == "192.0.2.1"
    assert not any("Payload" in name for name in flows.meta)
    assert pd.concat(chunk.X for chunk in iter_flows(path, chunk_rows=3)).equals(flows.X)


def test_the_first_chunk_comes_before_the_end_is_parsed(write, small_blocks):
    chunks = iter_flows(write(xml("TestbedMonJun14Flows")[:-200]), chunk_rows=2)
    assert len(next(chunks)) == 2
    with pytest.raises(ValueError, match="cut short"):
        list(chunks)


def test_the_csv_conversion_equals_the_xml(read, assert_same):
    table = pd.DataFrame(FLOWS).rename(columns={"Tag": "Label"})
    table.insert(0, "generated", "3/11/2014 18:21")
    flows = read(table.to_csv(index=False), "TestbedSunJun13Flows.csv")
    assert_same(flows, read(xml("TestbedSunJun13Flows")))
    assert flows.y[1] == "infiltration"
    assert read(table.to_csv(index=False), "no day.csv").y[1] == "attack"


def test_a_folder_of_days_whose_fields_differ(write):
    other = {"sensorInterfaceId": 1, **dict(reversed(FLOWS[1].items()))}
    del other["sourcePayloadAsUTF"], other["totalSourcePackets"]
    write(xml("TestbedSatJun12", FLOWS[:2]), "days/TestbedSatJun12Flows.xml")
    write("<xsd:schema/>", "days/TestbedSatJun12Flows.xsd")
    tuesday = gzip.compress(xml("TestbedTueJun15-1Flows", [other]).encode())
    flows = read_flows(write(tuesday, "days/TestbedTueJun15-1Flows.xml.gz").parent)
    assert flows.y.tolist() == ["normal", "brute force", "ddos"]
    assert flows.X["total_source_bytes"].tolist() == [300, 301, 301]
    assert flows.gaps == {"total_source_packets": 1}
    assert flows.meta["sensorInterfaceId"].tolist() == ["", "", "1"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (xml("Day", []), "no flows"),
        (xml("Book", [{"title": "x"}] * 2), "only XML that can be read"),
        (xml("Day").replace("301", "many"), "flow 2, column 'total_source_bytes'"),
        (xml("Day").partition("GET")[0], "cut short"),
        ('<!DOCTYPE d [<!ENTITY a "b">]><d/>', "declares XML entities"),
    ],
    ids=["empty", "other xml", "word", "cut in a payload", "entities"],
)
def test_faults(content, message, read):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_an_endless_payload_is_refused():
    with pytest.raises(ValueError, match="characters in a payload"):
        read_flows(io.BytesIO(xml("Day").partition("GET")[0].encode() + b"x" * 2**26))

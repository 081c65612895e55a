"""What a label that a person has typed means: normal, a kind of attack, or undetermined.

People have countless words for benign flows, such as "backup" or "whitelisted". So a label is an
attack only if it is known to name one, and any other is refused.
"""

import re
from collections.abc import Collection

from ids_core._utils.options import option
from ids_core.data.flows import NORMAL, UNDETERMINED
from ids_core.io.labels import BENIGN, is_code, is_placeholder, standard_label

ATTACK = "attack"
NORMAL_WORDS = BENIGN | {
    *("legitimate", "legit", "harmless", "clean", "safe", "false alarm", "false positive", "fp"),
    *("no attack", "not an attack", "not attack", "not malicious"),
}
ATTACK_WORDS = {ATTACK, "attacks", "malicious", "intrusion", "anomaly", "anomalous", "abnormal"}
UNSURE_WORDS = {
    *(UNDETERMINED, "unknown", "unsure", "not sure", "unclear", "maybe", "skip", "suspicious"),
    *("don't know", "dont know", "idk", "todo", "tbd", "outlier", "background"),
}
# A label names a kind of attack if it has one of these words, and no others but `QUALIFIERS`.
KINDS = ATTACK_WORDS | {
    *("dos", "ddos", "flood", "slowloris", "smurf", "neptune", "amplification", "fuzzer", "spam"),
    *("scan", "scanning", "portscan", "portsweep", "ipsweep", "probe", "recon", "reconnaissance"),
    *("exploit", "shellcode", "injection", "sqli", "xss", "brute", "bruteforce", "r2l", "u2r"),
    *("malware", "virus", "worm", "trojan", "rat", "backdoor", "rootkit", "ransomware", "spyware"),
    *("bot", "botnet", "c2", "c&c", "cnc", "beacon", "beaconing", "mirai", "okiru", "remcos"),
    *("partofahorizontalportscan", "heartbleed", "hulk", "goldeneye", "torii", "keylogging"),
    *("infiltration", "exfiltration", "theft", "phishing", "spoofing", "mitm", "cryptomining"),
}
QUALIFIERS = {
    *("tcp", "udp", "icmp", "syn", "arp", "dns", "http", "ssh", "ftp", "rdp", "smb", "sql", "web"),
    *("port", "host", "network", "horizontal", "vertical", "force", "password", "data", "traffic"),
}
# So does a label that says "attack" or "malicious" outright, unless it has one of these words too.
DOUBTS = (
    NORMAL_WORDS
    | UNSURE_WORDS
    | {
        *("no", "not", "non", "never", "isn't", "wasn't", "without", "false", "fake", "or", "like"),
        *(
            "probably",
            "possibly",
            "possible",
            "likely",
            "unlikely",
            "perhaps",
            "looks",
            "but",
            "ok",
        ),
        *("test", "simulated", "simulation", "authorised", "authorized", "allowed", "whitelisted"),
    }
)
CODES = {"0": NORMAL, "1": ATTACK}
HOW = "Write normal, attack or a kind of attack such as scan, or ? if you cannot tell."


def class_of(
    typed: str, known: Collection[str], normal: Collection[str] = (), attacks: Collection[str] = ()
) -> str:
    """The class that a filled cell names.

    `known` holds the detector's classes. `normal` and `attacks` hold the user's own labels for
    benign flows, and for new kinds of attack.
    """
    label = standard_label(typed)
    if typed.strip().lower() in ("true", "false") and not normal:
        label = typed.strip().lower()  # `standard_label` has made it 1 or 0
    if is_code(label) and label not in (*normal, *known, *attacks):
        label = ATTACK if any(map(is_code, normal)) else CODES.get(label, label)
    if label in normal or label in NORMAL_WORDS:
        return NORMAL
    if spelt := [name for name in (*known, *attacks) if standard_label(name) == label]:
        return spelt[0]
    if not label or label in UNSURE_WORDS or label.endswith("?") or is_placeholder(label):
        return UNDETERMINED
    if "\ufffd" in typed:  # The file is not in UTF-8, and its letters were lost in reading it.
        raise ValueError(
            f"the label {typed[:40]!r} has a letter that cannot be read. Save the file as "
            '"CSV UTF-8" or as xlsx.'
        )
    if label in ATTACK_WORDS:
        # Use the detector's own word, so that one class does not get two names. A detector
        # that has seen no attack says "anomaly", which claims less than this label does.
        return next((name for name in known if name in ATTACK_WORDS - {"anomaly"}), ATTACK)
    words = set(re.findall(r"[\w&']+", label.replace("_", " "))) - QUALIFIERS
    if words & {ATTACK, "malicious"} and words.isdisjoint(DOUBTS):
        return label
    if words and all(word in KINDS or word.removesuffix("s") in KINDS for word in words):
        return label
    raise ValueError(
        f"the label {typed[:80]!r} does not say whether the flow is an attack. {HOW} Or name your "
        f"own labels, with {option('normal')} if they mean benign and {option('attacks')} if not."
    )

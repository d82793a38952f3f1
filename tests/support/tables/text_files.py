"""Small CSV and JSON Lines texts, and the dialects in which they are stored."""

import re

CSV_TEXT = 'zip,town,note\n00501,Dothn,1.50\n00501,"Dothan",NA\n"7", padded ,"a ""b""\nc"\n8,café,null\n'
# For each dialect: a function that encodes the text, the file name, and the settings that reading needs.
CSV_DIALECTS = {
    "plain": (lambda text: text.encode(), "t.csv", {}),
    "semicolons": (lambda text: text.replace(",", ";").encode(), "t.csv", {}),
    "tabs": (lambda text: text.replace(",", "\t").encode(), "t.tsv", {}),
    "BOM and CRLF": (
        lambda text: text.replace("\n", "\r\n").replace("\r\nc", "\nc").encode("utf-8-sig"),
        "t.csv",
        {},
    ),
    "title, empty rows": (
        lambda text: ("Towns\n\n" + text.replace("NA\n", "NA\n\n,,\n")).encode(),
        "t.csv",
        {},
    ),
    "no trailing newline": (lambda text: text.rstrip().encode(), "t.csv", {}),
    "windows-1252": (lambda text: text.encode("cp1252"), "t.csv", {"encoding": "windows-1252"}),
    "utf-16": (lambda text: text.encode("utf-16"), "t.csv", {}),
    "ctrl-a": (lambda text: text.replace(",", "\x01").encode(), "t.csv", {}),
    "trailing commas": (lambda text: re.sub(r'(50|NA|c"|null)\n', r"\1,\n", text).encode(), "t.csv", {}),
    "backslashes": (lambda text: text.replace('""', '\\"').encode(), "t.csv", {"escape": "\\"}),
}

JSON_TEXT = (
    '{"zip": 501, "town": "Dothn", "price": 1.50, "big": 12345678901234567890123, "tags": [1, {"a": "}"}]}\n'
    '{"town": null, "zip": "N/A", "price": 1e3, "note": "caf\\u00e9 \\"x\\""}\n'
    "\n"
    '{"zip": 502, "Town": true, "tags": "none"}\n'
)
JSON_DIALECTS = {
    "plain": (str.encode, "t.jsonl", {}),
    "BOM, CRLF, no trailing newline": (
        lambda text: text.replace("\n", "\r\n")[:-2].encode("utf-8-sig"),
        "t.json",
        {},
    ),
    "compact, no extension": (lambda text: text.replace(" ", "").encode(), "t", {}),
    "utf-16": (lambda text: text.encode("utf-16"), "t.ndjson", {"encoding": "utf-16"}),
}

"""Work for Python: records.py ROUNDS makes, encodes, parses and sorts a batch of records in each round."""

import json
import re
import sys
import zlib

checksum = 0
for turn in range(int(sys.argv[1])):
    records = [{"id": n, "text": f"word{n * turn % 977} " * (n % 120), "tags": list(range(n % 9))} for n in range(3000)]
    parsed = sorted(json.loads(json.dumps(records)), key=lambda record: record["text"])
    words = re.findall(r"\d+", " ".join(record["text"][:80] for record in parsed))
    checksum = zlib.crc32(",".join(words).encode(), checksum)
print(checksum)

import glob
import json
import re
import sys

import duckdb
from pyiceberg.table import StaticTable

db = duckdb.connect(config={"autoinstall_known_extensions": False})
db.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
results = []
for query in json.load(sys.stdin):
    versions = glob.glob(query["folder"] + "/metadata/v*.metadata.json")
    newest = max(versions, key=lambda path: int(re.search(r"v(\d+)\.metadata\.json$", path)[1]))
    db.register("t", StaticTable.from_metadata(newest).scan(row_filter=query.get("filter", "true")).to_arrow())
    rows = db.execute("SELECT COLUMNS(*)::VARCHAR FROM (" + query["sql"] + ")").fetchall()
    results.append(["|".join("NULL" if value is None else value for value in row) for row in rows])
json.dump(results, sys.stdout)

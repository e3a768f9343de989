import json
import sys
import time

import duckdb

sql = sys.stdin.read()
db = duckdb.connect(config={"autoinstall_known_extensions": False, "preserve_insertion_order": False})
db.execute("SET enable_progress_bar = false")
wall, cpu = time.perf_counter(), time.process_time()
rows = db.execute(sql).fetchall()
wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
text = [["NULL" if value is None else str(value) for value in row] for row in rows]
json.dump({"rows": text, "wall": wall, "cpu": cpu}, sys.stdout)

"""Serves ClickHouse's HTTP interface from chdb, which is the current engine without its ports."""
import base64, http.server, os, queue, re, sys, tempfile, urllib.parse

from chdb import session

folder, port, user, password = sys.argv[1:]
idle = queue.SimpleQueue()


def connect():
    opened = session.Session(os.path.join(folder, "data"))
    opened.query("SET session_timezone = 'Asia/Shanghai'")
    return opened


def quote(text):
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


def run(sql, data, database, settings):
    try:
        connection = idle.get_nowait()
    except queue.Empty:
        connection = connect()
    changed = []
    try:
        connection.query("USE `%s`" % database)
        for name, value in settings.items():
            connection.query("SET %s = %s" % (name, quote(value)))
            changed.append(name)
        statement, form = re.fullmatch(r"(?s)(.*?)(?:\sFORMAT (\w+))?", sql).groups()
        if not data:
            return connection.query(statement, form or "TabSeparated").bytes()
        with tempfile.NamedTemporaryFile(dir=folder) as file:
            file.write(data)
            file.flush()
            return connection.query("%s FROM INFILE %s FORMAT %s" % (statement, quote(file.name), form)).bytes()
    finally:
        for name in changed:
            connection.query("SET %s = DEFAULT" % name)
        idle.put(connection)


class Front(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        size = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(size)
        if len(body) < size:
            self.close_connection = True
            return
        settings = dict(urllib.parse.parse_qsl(urllib.parse.urlsplit(self.path).query))
        sql, data = (settings.pop("query"), body) if "query" in settings else (body.decode(), b"")
        if self.headers.get("Authorization") != "Basic " + base64.b64encode((user + ":" + password).encode()).decode():
            status, answer = 403, b"Code: 516. DB::Exception: Authentication failed: password is incorrect. (AUTHENTICATION_FAILED)"
        else:
            try:
                status, answer = 200, run(sql, data, settings.pop("database", "default"), settings)
            except Exception as error:
                status, answer = 500, str(error).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, *_):
        pass


http.server.ThreadingHTTPServer.request_queue_size = 128
server = http.server.ThreadingHTTPServer(("127.0.0.1", int(port)), Front)
idle.put(connect())
print("Ready for connections", flush=True)
server.serve_forever()

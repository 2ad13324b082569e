"""A small MCP server on the standard library, to run inside a sandbox."""

import json
import os
import socket
import subprocess
import sys


def note(text):
    with open("note.txt", "w") as file:
        file.write(text)
    return f"{text} in {os.environ['TWOLANE_SANDBOX_ID']}"


def variable(name):
    return os.environ[name]


def network(url):
    def status(*options):
        curl = ["curl", "-so", "/dev/null", "-w", "%{http_code}", *options, url]
        return int(subprocess.run(curl, capture_output=True).stdout)

    seen = {"direct": status("--noproxy", "*"), "proxied": status("--noproxy", "")}
    return json.dumps(seen | {"interfaces": [name for _, name in socket.if_nameindex()]})


TOOLS = {tool.__name__: tool for tool in (note, variable, network)}


def answer(method, params):
    if method == "initialize":
        about = {"name": "small", "version": "1"}
        version = params["protocolVersion"]
        return {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": about}
    if method == "tools/list":
        return {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in TOOLS]}
    if method == "tools/call":
        return {"content": [{"type": "text", "text": TOOLS[params["name"]](**params["arguments"])}]}
    return None


for line in sys.stdin:
    if "id" in (request := json.loads(line)):
        result = answer(request["method"], request.get("params"))
        unknown = {"error": {"code": -32601, "message": "No such method."}}
        reply = {"jsonrpc": "2.0", "id": request["id"]} | (
            {"result": result} if result else unknown
        )
        print(json.dumps(reply), flush=True)

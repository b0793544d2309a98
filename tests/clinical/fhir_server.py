"""A stand-in FHIR server that ignores every filter, and gives one entry a page."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

SYSTEM = "urn:oid:1.2.3"


def patient(number, value, system=SYSTEM):
    return {"resourceType": "Patient", "id": number, "identifier": [{"system": system, "value": value}]}


def observation(number, code, value, unit, when="2024-01-01T12:00:00Z", status="final"):
    return {
        "resourceType": "Observation",
        "status": status,
        "subject": {"reference": f"Patient/{number}"},
        "code": {
            "coding": [{"system": "urn:local", "code": "age"}, {"system": "http://loinc.org", "code": code}]
        },
        "effectiveDateTime": when,
        "valueQuantity": {"value": value, "code": unit},
    }


class Fhir(HTTPServer):
    def __init__(self, *resources):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.resources, self.requests, self.status = list(resources), [], 200
        self.url = self.next_url = f"http://127.0.0.1:{self.server_port}/r4"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, parts = self.server, urlsplit(self.path)
        kind, query = parts.path.removeprefix("/r4/"), parse_qs(parts.query)
        server.requests.append((query, self.headers["Authorization"]))
        page = int(query.get("page", [0])[0])
        found = [each for each in server.resources if each["resourceType"] == kind][page:]
        links = [{"relation": "next", "url": f"{server.next_url}/{kind}?page={page + 1}"}] * (len(found) > 1)
        bundle = {
            "resourceType": "Bundle",
            "link": links,
            "entry": [{"resource": each} for each in found[:1]],
        }
        self.send_response(server.status)
        self.end_headers()
        self.wfile.write(json.dumps(bundle).encode())

    def log_message(self, *_):
        pass

"""A patient's Observations from a FHIR R4 server. No message here holds a patient's id."""

import json
import re
import ssl
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import httpx

from hilum.clinical.observations import Observation, Subject
from hilum.clinical.quantities import QUANTITIES, find_quantity
from hilum.sheets.times import time_of

LOINC = "http://loinc.org"
MAX_PAGES, MAX_PAGE_BYTES = 50, 16 << 20
_VALID = ("preliminary", "final", "amended", "corrected")
_CODES = ",".join(f"{LOINC}|{code}" for each in QUANTITIES for code in each.codes)


class FhirError(Exception):
    pass


class NoPatientError(FhirError):
    """The server works, but cannot say who is meant."""


class FhirServer:
    def __init__(self, url: str, token: str | None) -> None:
        headers = {"Accept": "application/fhir+json"} | (
            {"Authorization": f"Bearer {token}"} if token else {}
        )
        # Patient ids go to this server alone: not through a proxy from the environment, nor after a redirect.
        self._client = httpx.Client(
            base_url=url, headers=headers, timeout=10, trust_env=False, verify=ssl.create_default_context()
        )

    def describe(self) -> str:
        statement = self._get(self._client.build_request("GET", "metadata").url)
        return f"it speaks FHIR {statement.get('fhirVersion')}"

    def observations(
        self, subject: Subject, system: str, window: tuple[float, float]
    ) -> tuple[list[Observation], int]:
        """And how many could not be used. A server may ignore a filter, so each answer is checked again."""
        identifier = "|".join(re.sub(r"[\\,$|]", r"\\\g<0>", each) for each in (system, subject.patient_id))
        try:
            patients = {
                str(patient["id"])
                for patient in self._search("Patient", [("identifier", identifier)])
                for each in patient.get("identifier", ())
                if (each.get("system"), each.get("value")) == (system, subject.patient_id)
            }
            if len(patients) != 1:
                raise NoPatientError(f"it has {len(patients)} patients with a study's identifier")
            (patient,) = patients
            first, last = (datetime.fromtimestamp(each, UTC).isoformat(timespec="seconds") for each in window)
            query = [("patient", patient), ("code", _CODES), ("date", f"ge{first}"), ("date", f"le{last}")]
            found = [
                _observation(each, subject)
                for each in self._search("Observation", [*query, ("_count", "200")])
                if each.get("status") in _VALID
                and re.search(
                    rf"(^|/)Patient/{re.escape(patient)}(/_history/|$)",
                    each.get("subject", {}).get("reference", ""),
                )
            ]
        except (LookupError, TypeError, AttributeError) as error:
            raise FhirError(f"its answer is not FHIR R4 ({type(error).__name__})") from None
        return [each for each in found if each and window[0] <= each.taken_at <= window[1]], found.count(None)

    def _search(self, kind: str, query: list[tuple[str, Any]]) -> Iterator[Any]:
        url, home = self._client.build_request("GET", kind, params=query).url, self._client.base_url
        for _ in range(MAX_PAGES):
            bundle = self._get(url)
            if bundle["resourceType"] != "Bundle":
                raise FhirError("its answer to a search is not a Bundle")
            resources = (entry.get("resource", {}) for entry in bundle.get("entry", ()))
            yield from (each for each in resources if each.get("resourceType") == kind)
            links = [link["url"] for link in bundle.get("link", ()) if link["relation"] == "next"]
            if not links:
                return
            url = url.join(links[0])
            if (url.scheme, url.netloc) != (home.scheme, home.netloc):
                raise FhirError("its next page is on another server")
        raise FhirError(f"its answer has more than {MAX_PAGES} pages")

    def _get(self, url: httpx.URL) -> Any:
        try:
            with self._client.stream("GET", url) as response:
                if response.status_code != httpx.codes.OK:
                    raise FhirError(f"it answered {response.status_code}")
                content = bytearray()
                for chunk in response.iter_bytes():
                    content += chunk
                    if len(content) > MAX_PAGE_BYTES:
                        raise FhirError(f"a page has more than {MAX_PAGE_BYTES >> 20} MiB")
            return json.loads(content)
        except httpx.HTTPError as error:
            raise FhirError(f"it cannot be reached ({type(error).__name__})") from None
        except ValueError, RecursionError:
            raise FhirError("its answer is not JSON") from None


def _observation(resource: Any, subject: Subject) -> Observation | None:
    with suppress(LookupError, TypeError, ValueError, StopIteration):
        codes = (each["code"] for each in resource["code"]["coding"] if each.get("system") == LOINC)
        quantity, amount = next(filter(None, map(find_quantity, codes))), resource["valueQuantity"]
        when = (
            resource.get("effectiveDateTime")
            or resource.get("effectiveInstant")
            or resource["effectivePeriod"]["start"]
        )
        value = quantity.convert(float(amount["value"]), amount.get("code") or amount.get("unit", ""))
        return Observation(subject.patient_id, subject.issuer, quantity.name, time_of(when), value)
    return None

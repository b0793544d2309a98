"""A node with its PACS, seen through the API."""

from datetime import datetime, timedelta
from itertools import count

import numpy as np

from hilum.phantom import LESIONS
from tests.support.scans import chest_images

_patients = count(1)


def scan(lesions=LESIONS, days_ago=0.0, **attributes):
    """Of a new patient, unless one is named."""
    when = datetime.now() - timedelta(days=days_ago)
    own = {"PatientID": f"P{next(_patients)}", "StudyDate": f"{when:%Y%m%d}", "StudyTime": f"{when:%H%M%S}"}
    return chest_images(lesions, **own | attributes)


def runs(mask, label):
    """Edits that paint a mask."""
    edits = []
    for z in np.flatnonzero(mask.any(axis=(1, 2))):
        starts, ends = np.flatnonzero(np.diff(mask[z].ravel(), prepend=False, append=False)).reshape(-1, 2).T
        triples = np.column_stack([starts, ends - starts, np.full(len(starts), label)])
        edits.append({"slice": int(z), "runs": triples.ravel().tolist()})
    return edits


class Room:
    def __init__(self, node, pacs):
        self.node, self.pacs, self.api = node, pacs, node.api(name="chief")

    def get(self, path, **query):
        return self.api.get(path, params=query).raise_for_status().json()

    def analysed(self, images):
        self.node.send(images)
        return self.study(images)

    def study(self, images, editions=None):
        """Once nothing is under way for it."""

        def check():
            self.node.settled(images)
            lines = self.get("studies", view="all", q=images[0].StudyInstanceUID)["studies"]
            lines = [each for each in lines if each["patient_id"] == images[0].PatientID]
            study = lines and self.get(f"studies/{lines[0]['id']}")
            return study and not study["updating"] and len(study["editions"]) >= (editions or 0) and study

        self.node.until(check)
        return check()

    def review(self, study, verdict, api=None, **more):
        body = {"version": study["version"], "verdict": verdict, **more}
        return (api or self.api).post(f"studies/{study['id']}/reviews", json=body)

    def volume(self, study, kind="masks"):
        shape = self.get(f"results/{study['result']}/geometry")
        planes = (
            self.api.get(f"results/{study['result']}/{kind}/{z}").content for z in range(shape["slices"])
        )
        values = np.frombuffer(b"".join(planes), np.uint8 if kind == "masks" else "<i2")
        return values.reshape(-1, shape["rows"], shape["columns"])

    def opacities(self, study):
        return self.volume(study) >> 3

"""Whether whole-lung radiomics, trained on iCTCF, tell Hilum's volumes with pneumonia from those without.

python -m benchmarks.plugins_second_opinion SHARED

The control takes the opacities, and 5 mm around them, out of the region. What still separates the classes
then is not the opacities.
"""

import sys
from pathlib import Path

import numpy as np
from scipy import ndimage

from benchmarks.plugins_fit import PNEUMONIA, auc
from hilum import find_series, radiomics
from hilum.analysis.pipeline import examine
from hilum.modelling import RecipeClassifier, load_recipe
from hilum.modelling.training_data import load_training_data

# As far as that table's makers state them. Its values are stored pixels, about HU + 1024.
SETTINGS = radiomics.Settings(
    bin_width=25, image_types=("Original", "Wavelet"), features=("firstorder", "glcm", "glrlm", "glszm")
)


def main(shared):
    data, _ = load_training_data(
        [shared / "tables/ictcf/radiomics.csv.gz"], load_recipe("diagnosis"), label="covid"
    )
    rows, truth = {"whole lungs": [], "without the opacities": []}, []
    for path in sorted(shared.glob("masks/*/*/ct.nii.gz")):
        if analysis := examine(*find_series(path), device="auto", segmenter="hilum").analysis:
            study = analysis.study
            near = ndimage.maximum_filter(
                study.opacities.mask, [2 * round(5 / mm) + 1 for mm in study.spacing]
            )
            masks = dict(zip(rows, (study.lungs.mask, study.lungs.mask & ~near), strict=True))
            for name, found in radiomics.extract_regions(
                study.hu + 1024, masks, study.spacing, SETTINGS
            ).items():
                rows[name].append(found)
            truth.append(path.parents[1].name.startswith(PNEUMONIA))
    shared_names = [name for name in data.names if name in rows["whole lungs"][0]]
    print(
        f"{len(shared_names)} of the table's {len(data.names)} features; "
        f"{sum(truth)} of {len(truth)} scans have pneumonia"
    )
    for title, names in {
        "all": shared_names,
        "unfiltered": [each for each in shared_names if "wavelet" not in each],
    }.items():
        model = RecipeClassifier("diagnosis", quick=True, n_jobs=-1).fit(
            data.values(names), data.y, data.patients
        )
        for region, found in rows.items():
            scores = model.predict_proba([[row[name] for name in names] for row in found])[:, 1]
            print(f"{title} features, {region}: {auc(np.array(truth), scores)}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))

"""What Hilum says about itself in every output."""

NAME = "Hilum"
VERSION = "0.1.0"
NOTICE = "For research use only. Not a diagnosis."
SCOPE = (
    "Hilum looks for lung opacities in adults and never calls a study normal. "
    "Embolism, pneumothorax, effusion, nodules and the aorta are not assessed."
)
WEIGHTS_LICENCE = "The segmentation weights are for non-commercial use (CC BY-NC-SA 4.0)."

from cases import case, given, uniform
from cases.boxes import boxes


def detect(classes="4", **attrs):
    scores, offsets = uniform(f"N,{classes},12", 0, 1), uniform("N,48", -1, 1)
    return case("_contrib_MultiBoxDetection", scores, offsets, boxes("1,12", low=-0.2), **attrs)


def detect_on_map(**attrs):
    """The operators as a detector uses them: the number of anchors depends on the image's size."""
    image = uniform("N,4,H,W", 0, 1)
    scores, offsets = (case("Reshape", image, shape=shape) for shape in ((0, 0, -1), (0, -1)))
    return case(
        "_contrib_MultiBoxDetection", scores, offsets, case("_contrib_MultiBoxPrior", image, sizes=(0.4,)), **attrs
    )


HALF_COVERED = given([[[0, 0], [0.75, 0.5]]]), given([[0] * 8]), given([[[0, 0, 1, 1], [0, 0, 0.5, 1]]])

CASES = [
    case("_contrib_MultiBoxPrior", "N,1,M,D", sizes=(0.3, 0.5), ratios=(2, 1, 0.5)),
    case("_contrib_MultiBoxPrior", "1,C,3,M", sizes=(0.4,), clip=True, steps=(0.1, 0.2), offsets=(0.3, 0.6)),
    detect(),
    detect("C", threshold=0.7, nms_topk=4, clip=False, variances=(0.2, 0.1, 0.3, 0.4)),
    detect(force_suppress=True, nms_threshold=0.3, background_id=2),
    detect(threshold=0.8, nms_threshold=-1),
    detect(threshold=2),
    detect_on_map(nms_threshold=0.45, nms_topk=60),
    case("_contrib_MultiBoxDetection", *HALF_COVERED),
    detect(threshold=0.8, nms_threshold=1.5),
]

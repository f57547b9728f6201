from cases import Input, case, normal, uniform


def propose(op, batch, **attrs):
    info = Input(f"{batch},3", lambda rng, size: rng.uniform((20, 20, 0.5), (32, 24, 2), size), "float32", "info")
    inputs = uniform(f"{batch},8,D,M", 0, 1), normal(f"{batch},16,D,M", scale=0.5), info
    return case(op, *inputs, feature_stride=8, scales=(1, 2), ratios=(0.5, 1), **{"rpn_min_size": 4, **attrs})


CASES = [
    propose("_contrib_Proposal", 1, rpn_post_nms_top_n=10),
    propose("_contrib_Proposal", 1, rpn_pre_nms_top_n=-1, rpn_post_nms_top_n=60, rpn_min_size=8, output_score=True),
    propose("_contrib_MultiProposal", "N", rpn_pre_nms_top_n=60, rpn_post_nms_top_n=12, output_score=True),
    propose("_contrib_MultiProposal", "N", rpn_pre_nms_top_n=9, rpn_post_nms_top_n=12, threshold=0.2, iou_loss=True),
]

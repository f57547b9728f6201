#!/usr/bin/env python3
"""Convert one model of every GluonCV family with `mx2onnx export --model`, and print the verdicts as a table.

GluonCV must be installed (see docs/libraries.md). The weights are random, and nothing is downloaded. With --mxnet,
real MXNet makes the weights and the expected outputs, so that each export is also compared with MXNet.
"""

import argparse
import contextlib
import io
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import mx2onnx.cli

WORKER = Path(__file__).with_name("check_gluoncv_worker.py")
NO_BASE = "pretrained_base=False"

# For each task: the model's name, its arguments and the shapes of its inputs. Inputs are as small as each model allows.
FAMILIES = {
    "classification": [
        ("alexnet", "", "1,3,67,67"),
        ("cifar_resnet20_v1", "", "1,3,32,32"),
        ("cifar_resnext29_16x64d", "", "1,3,32,32"),
        ("cifar_wideresnet16_10", "", "1,3,32,32"),
        ("darknet53", "", "1,3,64,64"),
        ("densenet121", "", "1,3,224,224"),
        ("dla34", "", "1,3,224,224"),
        ("googlenet", "", "1,3,224,224"),
        ("hrnet_w18_small_v1_c", "", "1,3,64,64"),
        ("inceptionv3", "", "1,3,299,299"),
        ("mobilenet0.25", "", "1,3,64,64"),
        ("mobilenetv2_0.25", "", "1,3,64,64"),
        ("mobilenetv3_small", "", "1,3,64,64"),
        ("nasnet_4_1056", "", "1,3,224,224"),
        ("residualattentionnet56", "", "1,3,224,224"),
        ("resnest14", "", "1,3,64,64"),
        ("resnet18_v1b", "", "1,3,64,64"),
        ("resnet18_v1b_0.89", "", "1,3,64,64"),
        ("resnet18_v2", "", "1,3,64,64"),
        ("resnext50_32x4d", "", "1,3,64,64"),
        ("se_resnet18_v1", "", "1,3,64,64"),
        ("senet_154", "", "1,3,64,64"),
        ("shufflenet_v1", "", "1,3,224,224"),
        ("squeezenet1.1", "", "1,3,224,224"),
        ("vgg11_bn", "", "1,3,32,32"),
        ("xception", "", "1,3,96,96"),
    ],
    "detection": [
        ("center_net_resnet18_v1b_dcnv2_voc", NO_BASE, "1,3,128,128"),
        ("doublehead_rcnn_resnet50_v1b_voc", NO_BASE, "1,3,128,160"),
        ("faster_rcnn_fpn_resnet50_v1b_coco", NO_BASE, "1,3,128,192"),
        ("faster_rcnn_resnet50_v1b_voc", NO_BASE, "1,3,128,160"),
        ("mask_rcnn_resnet18_v1b_coco", NO_BASE, "1,3,128,160"),
        ("ssd_512_mobilenet1.0_voc", NO_BASE, "1,3,256,256"),
        ("yolo3_mobilenet0.25_voc", NO_BASE, "1,3,160,160"),
    ],
    "segmentation": [
        ("danet_resnet50_citys", f"{NO_BASE}, crop_size=64", "1,3,64,64"),
        ("deeplab_resnet50_ade", f"{NO_BASE}, crop_size=64", "1,3,64,64"),
        ("deeplab_v3b_plus_wideresnet_citys", f"{NO_BASE}, crop_size=64", "1,3,64,64"),
        ("fastscnn_citys", "height=256, width=256", "1,3,256,256"),
        ("fcn_resnet50_voc", f"{NO_BASE}, crop_size=64", "1,3,64,64"),
        ("hrnet_w18_small_v1_s", "", "1,3,64,64"),
        ("icnet_resnet50_citys", f"{NO_BASE}, crop_size=128", "1,3,128,128"),
        ("psp_resnet50_ade", f"{NO_BASE}, crop_size=64", "1,3,64,64"),
    ],
    "pose": [
        ("alpha_pose_resnet101_v1b_coco", NO_BASE, "1,3,64,64"),
        ("mobile_pose_mobilenetv3_small", NO_BASE, "1,3,64,64"),
        ("simple_pose_resnet18_v1b", NO_BASE, "1,3,64,64"),
    ],
    "action recognition": [
        ("c3d_kinetics400", "", "1,3,16,112,112"),
        ("i3d_inceptionv1_kinetics400", NO_BASE, "1,3,8,64,64"),
        ("i3d_inceptionv3_kinetics400", NO_BASE, "1,3,8,96,96"),
        ("i3d_resnet50_v1_kinetics400", NO_BASE, "1,3,8,48,48"),
        ("i3d_slow_resnet101_f16s4_kinetics700", NO_BASE, "1,3,4,48,48"),
        ("actionrec_inceptionv1.ActionRecInceptionV1", f"400, {NO_BASE}", "1,3,224,224"),
        ("actionrec_inceptionv3.ActionRecInceptionV3", f"400, {NO_BASE}", "1,3,299,299"),
        ("p3d_resnet50_kinetics400", NO_BASE, "1,3,16,48,48"),
        ("r2plus1d_resnet18_kinetics400", NO_BASE, "1,3,8,48,48"),
        ("actionrec_resnetv1b.ActionRecResNetV1b", f"18, 400, {NO_BASE}", "1,3,64,64"),
        ("slowfast_4x16_resnet50_kinetics400", NO_BASE, "1,3,36,48,48"),
        ("actionrec_vgg16.ActionRecVGG16", f"101, {NO_BASE}", "1,3,32,32"),
    ],
    "depth": [
        ("monodepth2_resnet18_kitti_mono_640x192", NO_BASE, "1,3,64,128"),
        ("monodepth2_resnet18_posenet_kitti_mono_640x192", NO_BASE, "1,6,64,128"),
    ],
    "tracking": [("siamrpn_alexnet_v2_otb15", "", "1,3,127,127 1,3,287,287")],
}


def expression(name: str, arguments: str) -> str:
    """Return the value of --model. Some action models are named by class: get_model needs a pretrained backbone."""
    if name.startswith("actionrec_"):
        return f"gluoncv.model_zoo.action_recognition.{name}({arguments})"
    return f"gluoncv.model_zoo.get_model({name!r}, {arguments})"


def convert(worker: subprocess.Popen[str], model: str, shapes: list[str]) -> tuple[str, str]:
    """Return the status of one model's export, and the explanation."""
    assert worker.stdin and worker.stdout
    names = ["data"] if len(shapes) == 1 else [f"data{index}" for index in range(len(shapes))]
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        print(json.dumps([folder, model, dict(zip(names, shapes))]), file=worker.stdin, flush=True)
        if problem := json.loads(worker.stdout.readline()):
            return "not built", problem
        flags = [f"--input={name}={shape}" for name, shape in zip(names, shapes)]
        flags += ["--sample", "inputs.npz", "--expect", "outputs.npz", "--json", "--quiet"]
        with contextlib.redirect_stdout(io.StringIO()) as output:
            mx2onnx.cli.main(["export", "weights.params", "--model", model, *flags])
    report = json.loads(output.getvalue())
    if "error" in report:
        return "error", report["error"]["message"]
    return report["verification"]["status"], report["verification"]["verdict"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a regular expression for the tasks or models to convert")
    parser.add_argument("--mxnet", metavar="PYTHON", help="a Python that has MXNet 1.9.1 and GluonCV")
    args = parser.parse_args()
    python = [args.mxnet] if args.mxnet else [sys.executable, "-m", "mx2onnx", "run"]
    chosen = [
        (task, *row) for task, rows in FAMILIES.items() for row in rows if re.search(args.only, f"{task} {row[0]}")
    ]
    failures = 0
    print("| Task | Model | Result | Details |\n|---|---|---|---|")
    with subprocess.Popen([*python, WORKER], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as worker:
        for task, name, arguments, shapes in chosen:
            status, details = convert(worker, expression(name, arguments), shapes.split())
            print(f"| {task} | `{name}` | {status} | {' '.join(details.split())} |", flush=True)
            failures += status not in ("verified", "inconclusive")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())

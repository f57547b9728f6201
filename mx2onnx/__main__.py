import sys

from mx2onnx.cli import main

sys.exit(main())

# Sourced by the other scripts. It sets $root, and defines a function that installs the project into $root/.venv.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

install_project() {
  local extras=$1
  local stamp="$root/.venv/installed$extras"
  [ -x "$root/.venv/bin/python" ] || "${PYTHON:-python3}" -m venv "$root/.venv"
  if [ ! "$stamp" -nt "$root/setup.cfg" ]; then
    echo "installing into $root/.venv" >&2
    "$root/.venv/bin/python" -m pip install --quiet --disable-pip-version-check --editable "$root$extras" >&2
    # An editable install has no bytecode, and with PYTHONDONTWRITEBYTECODE every run would compile the sources.
    "$root/.venv/bin/python" -m compileall -q "$root/symbols" "$root/mx2onnx" >&2
    touch "$stamp"
  fi
}

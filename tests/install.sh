#!/usr/bin/env bash
# Installs a wheel and a git URL into a clean environment each, outside the checkout, first without
# extras and then with, and runs the main job there. The git URL gives what is committed.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
python=$checkout/.venv/bin/python
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
unset PYTHONPATH
"$python" -m pip wheel --quiet --no-deps --wheel-dir "$work" "$checkout"

for source in "file://$(echo "$work"/*.whl)" "git+file://localhost$checkout"; do
    echo "From $source"
    cd "$(mktemp -d "$work/XXXX")"
    "$python" -m venv env
    install=(env/bin/pip install --quiet --no-compile --constraint "$checkout/requirements.lock")
    tables=(--nodes demo/users.csv --edges demo/follows.csv)
    molecules=(train --molecules demo/molecules.csv --target solubility --model gin --epochs 2)

    "${install[@]}" "edgewise @ $source"
    test -f env/lib/*/site-packages/edgewise/py.typed
    env/bin/edgewise example demo
    env/bin/edgewise train "${tables[@]}" --target plan --model sage --epochs 9 | grep Test
    env/bin/edgewise predict run "${tables[@]}" --out plans.csv
    (env/bin/edgewise "${molecules[@]}" 2>&1 || true) | grep "need RDKit"

    "${install[@]}" "edgewise[chem] @ $source"
    env/bin/edgewise "${molecules[@]}" | grep Test
done

#!/usr/bin/env bash
# Installs a wheel and a git URL, with and without extras, into a clean environment each, outside
# the checkout, and runs the main job there. It installs what is committed.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
unset PYTHONPATH
uv=("$checkout/.venv/bin/uv" --quiet)
"${uv[@]}" build --wheel --out-dir dist "$checkout"

for source in "file://$(echo "$work"/dist/*.whl)" "git+file://$checkout"; do
    for extra in "" "[chem]"; do
        echo "edgewise$extra @ $source"
        rm -rf job && mkdir job && cd job
        "${uv[@]}" venv --python "$checkout/.venv/bin/python" env
        "${uv[@]}" pip install --python env "edgewise$extra @ $source"
        test -f env/lib/*/site-packages/edgewise/py.typed
        edgewise=env/bin/edgewise
        $edgewise example demo
        tables=(--nodes demo/users.csv --edges demo/follows.csv)
        $edgewise train "${tables[@]}" --target plan --model sage --epochs 9 --out run > /dev/null
        $edgewise predict run "${tables[@]}" --out plans.csv
        molecules=(train --molecules demo/molecules.csv --target solubility --model gin --epochs 2)
        if [ "$extra" ]; then
            $edgewise "${molecules[@]}" > /dev/null
        else
            ($edgewise "${molecules[@]}" 2>&1 || true) | grep "need RDKit"
        fi
        cd ..
    done
done

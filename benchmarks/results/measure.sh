#!/usr/bin/env bash
# The runs behind docs/results.md. They go to the store of the working folder, and resume.
set -euo pipefail
shipped="$(dirname "$0")/../../registry/mvbench_registry/results"

methods() { printf -- '--method %s ' "$@"; }
fast=$(methods consensus graph cca kmeans imvc-cbg simvc-sa ee-r-imvc os-lf-imvc pvc)
newer=$(methods proimp cpspan divide dvimc dcg freecsl)
other_rates="--rate 0.1 --rate 0.3 --rate 0.7 --repeats 5 --no-safeness"

unseen() { mvbench run leaderboard-unseen "$@"; }
unseen $newer $(methods dsimvc completer cdimc-net) --no-safeness --repeats 3
unseen $fast $(methods dsimvc-fast ueaf mkkm-ik imml)
unseen --method bsv --no-safeness
unseen $(methods consensus graph cca) --max-repeats 60
unseen $fast $(methods dsimvc-fast bsv) $other_rates

mvbench run leaderboard $fast --method dsimvc-fast
mvbench run leaderboard --method bsv --no-safeness
mvbench run leaderboard $fast --method bsv $other_rates
mvbench run leaderboard-deep --dataset cub
mvbench run leaderboard-deep --dataset cub --method mkkm-ik --repeats 10
mvbench run leaderboard-deep --dataset msrc-v1 --dataset bbcsport --no-safeness --repeats 3
mvbench run leaderboard-deep --dataset msrc-v1 --dataset bbcsport --no-safeness $newer
mvbench run leaderboard-deep $newer $other_rates

mvbench run releases --method proimp --method completer --protocol samples --rate 0.5
mvbench run releases --method divide --protocol none

table1() { mvbench run dsimvc-table1 "$@"; }
table1 --dataset bdgp --dataset mnist-usps --method dsimvc-fast --safeness
table1 --dataset bdgp --dataset mnist-usps --dataset digit --dataset scene-15 \
    --dataset multi-fashion --method graph --method cca --safeness
table1 --dataset bdgp --dataset mnist-usps --dataset digit --dataset scene-15 \
    --dataset multi-fashion --method bsv --method kmeans --method pvc --method os-lf-imvc
table1 --dataset bdgp --dataset mnist-usps --dataset digit --dataset scene-15 --method ee-r-imvc
table1 --dataset bdgp --dataset digit --method ueaf --method mkkm-ik
table1 --dataset bdgp --method dsimvc --safeness --repeats 5
table1 --dataset bdgp --rate 0.5 --method dsimvc --safeness --max-repeats 60
table1 --dataset mnist-usps --rate 0.5 --method dsimvc --safeness --repeats 5
table1 --dataset mnist-usps --rate 0.1 --rate 0.3 --rate 0.7 --method dsimvc --repeats 3
table1 --dataset multi-fashion --rate 0.1 --rate 0.3 --rate 0.7 --method dsimvc --repeats 3
table1 --dataset multi-fashion --rate 0.5 --method dsimvc --repeats 5
table1 --dataset bdgp --rate 0.5 --method cdimc-net --method completer --repeats 1

mvbench run dsimvc-weighting

for views in dsmvc-digit digit-noise; do
    mvbench run "$views" --name dsmvc-digit --method dsmvc --method simvc --method spectral \
        --method dsmvc-corners \
        --method bmvc --method mvc-lfa --method op-lfmvc --method localized-simplemkkm \
        --method kmeans
    mvbench run "$views" --name dsmvc-digit --no-safeness --repeats 3 \
        --method rmvc --method comic --method comvc --method eamc
done
mvbench run dsmvc-digit --no-safeness --views 6 --method dsmvc --set dsmvc.n_init=10 --repeats 3

mvbench run dsmvc-multi-mnist --no-safeness --method kmeans --method dsmvc --repeats 2 \
    --set multi-mnist.n_samples=5000 --set dsmvc.epochs=8 --set dsmvc.device=cpu

recent() { mvbench run since-2022 "$@"; }
recent
recent --dataset digit --dataset ngs --dataset msrc-v1 --method imvc-cbg --method simvc-sa
recent --dataset msrc-v1 --method divide
recent --dataset digit --dataset ngs --method imvc-cbg \
    --set imvc-cbg.scaling=none --set imvc-cbg.start=released --set imvc-cbg.tol=0.001

# `export` replaces no file that it did not write in this folder.
rm -f "$shipped"/*.jsonl.gz
for name in leaderboard leaderboard-unseen releases since-2022 dsimvc-table1 dsimvc-weighting \
    dsmvc-digit dsmvc-multi-mnist; do
    mvbench export "$name" -o "$shipped/$name.jsonl.gz"
done

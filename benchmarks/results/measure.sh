#!/usr/bin/env bash
# The runs behind docs/results.md. They go to the store of the working folder, and resume.
set -euo pipefail
shipped="$(dirname "$0")/../../registry/mvbench_registry/results"

table1() { mvbench run dsimvc-table1 "$@"; }
table1 --dataset bdgp --dataset mnist-usps --method dsimvc-fast --safeness
table1 --dataset bdgp --dataset mnist-usps --dataset digit --dataset scene-15 \
    --dataset multi-fashion --method graph --method cca --safeness
table1 --dataset bdgp --method bsv --method kmeans --method pvc --method ueaf --method mkkm-ik \
    --method ee-r-imvc --method os-lf-imvc
table1 --dataset bdgp --rate 0.5 --method dsimvc --safeness
table1 --dataset mnist-usps --rate 0.5 --method dsimvc --safeness --repeats 5
table1 --dataset bdgp --rate 0.5 --method cdimc-net --method completer --repeats 1
table1 --dataset bdgp --rate 0.5 --method pvc --set pvc.lam=0.0001 --set pvc.oracle=true

digit() { mvbench run dsmvc-digit "$@"; }
digit --method dsmvc
digit --method simvc --repeats 5
digit --no-safeness --views 6 --method spectral --method bmvc --method mvc-lfa --method op-lfmvc \
    --method localized-simplemkkm --method kmeans
digit --no-safeness --views 6 --method rmvc --method comic --repeats 3
digit --no-safeness --views 6 --method dsmvc --set dsmvc.n_init=10 --repeats 3
digit --no-safeness --views 2 --method dsmvc --set dsmvc.tol=0 --set dsmvc.warmup_steps=0
mvbench run digit-noise --name dsmvc-digit --method dsmvc
mvbench run digit-noise --name dsmvc-digit --method simvc --repeats 5

mvbench run dsmvc-multi-mnist --no-safeness --method kmeans --method dsmvc --repeats 2 \
    --set multi-mnist.n_samples=5000 --set dsmvc.epochs=8 --set dsmvc.warmup_steps=150 \
    --set dsmvc.device=cpu

for name in dsimvc-table1 dsmvc-digit dsmvc-multi-mnist; do
    mvbench export "$name" -o "$shipped/$name.jsonl"
done

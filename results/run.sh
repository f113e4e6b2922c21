#!/usr/bin/env bash
# Make the reports in this folder, or finish them. Runs that are stored here are not repeated.
#   results/run.sh DATA [DATASET [STUDY...]]
# DATA has a folder for each dataset, with interactions.tsv and perhaps friends.tsv.
set -euo pipefail
data=${1:?give the folder of the datasets} only=${2:-} studies=" ${*:3} " here=$(dirname "$0")
# A seed gives the same model only for the same number of threads.
export OMP_NUM_THREADS=1

study() {
  local dataset=$1 name=$2 friends=()
  [[ -z $only || $only == "$dataset" ]] && [[ $studies == "  " || $studies == *" $name "* ]] || return 0
  [[ -f $data/$dataset/friends.tsv ]] && friends=(--friends "$data/$dataset/friends.tsv")
  warmstart study "$name" "$data/$dataset/interactions.tsv" "${friends[@]}" --out "$here/$dataset" --set dim=64 "${@:3}"
}

for name in sgp-{variants,main,stages,tsne,widths,friendships,components} ptgnn-{intrinsic,extrinsic}; do
  study lastfm "$name"
done

as_tuned=(--seed 0 --config "$here/lastfm/tuned-paper.json")
for name in sgp-{groups,extreme}; do
  study epinions "$name" "${as_tuned[@]}"
done

# The two slowest baselines are far behind on Last.fm, and would take nearly half of the time on the larger sets.
capped=$(mktemp)
trap 'rm "$capped"' EXIT
python - "$here/lastfm/tuned-paper.json" >"$capped" <<'END'
import json, sys
config = json.load(open(sys.argv[1]))
for name in ("ncf", "graphrec"):
    config["models"][name]["options"]["epochs"] = 20
print(json.dumps(config))
END
for dataset in epinions yelp; do
  study "$dataset" sgp-main --seed 0 --config "$capped"
done

study ciao sgp-trust --directed "${as_tuned[@]}"
for protocol in intrinsic extrinsic; do
  study moocs "ptgnn-$protocol" --seed 0 --config "$here/lastfm/tuned-$protocol.json"
done

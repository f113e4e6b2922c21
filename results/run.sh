#!/usr/bin/env bash
# Make the reports in this folder, or finish them. Stored trials are not repeated, nor are the runs of an earlier call.
#   results/run.sh DATA [FOLDER [STUDY...]]
# DATA has a folder for each dataset, with interactions.tsv and perhaps friends.tsv.
set -euo pipefail
data=${1:?give the folder of the datasets} only=${2:-} studies=" ${*:3} " here=$(dirname "$0")
# A seed gives the same model only for the same number of threads.
export OMP_NUM_THREADS=1

# A folder is named for its dataset, and then for its width unless that is 64.
study() {
  local folder=$1 name=$2 dataset=${1%-*} width=64 friends=()
  [[ -z $only || $only == "$folder" ]] && [[ $studies == "  " || $studies == *" $name "* ]] || return 0
  [[ $folder == *-* ]] && width=${folder#*-}
  [[ -f $data/$dataset/friends.tsv ]] && friends=(--friends "$data/$dataset/friends.tsv")
  warmstart study "$name" "$data/$dataset/interactions.tsv" "${friends[@]}" --out "$here/$folder" --set "dim=$width" "${@:3}"
}

# At 64 dimensions the 25 published forms take hours on Last.fm's 17,632 items.
for folder in lastfm-32 moocs; do
  study $folder ptgnn-extrinsic --seed 0 --trials 1 --config "$here/lastfm/tuned-extrinsic.json" \
    --tune ptgnn:variant={plain,basic} ptgnn:variant={plain,basic,full},layers=3,item_vectors=encoded \
    ptgnn:variant={plain,basic},layers=3,item_vectors=encoded,backbone=lightgcn
done

for name in sgp-{main,stages,variants,tsne,widths,friendships,components} ptgnn-intrinsic; do
  study lastfm "$name" --trials 1
done
study moocs ptgnn-intrinsic --seed 0 --config "$here/lastfm/tuned-intrinsic.json" --trials 1 \
  --tune ptgnn:variant=plain{,",backbone="{gat,fastgcn,fbne,lightgcn}}

# The two slowest baselines are far behind on Last.fm, and would take nearly half of the time on the larger sets.
capped=$(mktemp)
trap 'rm "$capped"' EXIT
python - "$here/lastfm/tuned-paper.json" >"$capped" <<'END'
import json, sys
config = json.load(open(sys.argv[1]))
for name in {"ncf", "graphrec"} & config["models"].keys():
    config["models"][name]["options"]["epochs"] = 20
print(json.dumps(config))
END
tuned_here=(--seed 0 --config "$capped" --trials 1 --tune sgp:preset=paper lightgcn)
for folder in epinions yelp; do
  study $folder sgp-main "${tuned_here[@]}" mf userknn itemknn slim
done
study epinions sgp-groups "${tuned_here[@]}"
study epinions sgp-extreme --seed 0 --config "$capped" --trials 1 --tune sgp:preset=paper sgp:preset=paper,stages=pretrain
# The paper takes every rating for an interaction.
study ciao sgp-trust --directed --all-likes --seed 0 --config "$capped"

# What the study's container is shown of this machine. Sourced by grid.sh.

most_mounts=64

# mount_of PATH [,readonly]: Docker reads the value as CSV, so quotes in it are doubled.
mount_of() {
    local source target=$1 quote='"'
    source=$(realpath -- "$1")
    [[ $target == /* ]] || target=$PWD/$target
    echo "--mount=type=bind,\"source=${source//$quote/$quote$quote}\",\"target=${target//$quote/$quote$quote}\"${2:-}"
}

# The container needs its own of these.
is_reserved() {
    case $1 in
    / | /usr | /usr/local | /usr/share | /opt | /var | /var/tmp) ;;
    /bin | /sbin | /lib | /lib/* | /usr/bin | /usr/lib* | /etc | /etc/* | /dev | /proc | /sys) ;;
    *) return 1 ;;
    esac
}

is_table() {
    [ -f "$1" ] && grep -qiE '\.(csv|tsv|jsonl|ndjson|json|parquet)$' <<<"$1"
}

holds_table() {
    [ -d "$1" ] && [ -n "$(find "$(realpath -- "$1")" \
        \( -iname '*.[ct]sv' -o -iname '*.jsonl' -o -iname '*.parquet' \) -print -quit)" ]
}

# refuse_outside_links FOLDER: in the container they would lead nowhere, and images would go missing.
refuse_outside_links() {
    local root target
    root=$(realpath -- "$1")
    while IFS= read -r target; do
        [[ $target == "$root"/* || $target == "$root" ]] ||
            fail "$1 links to $target, which a container cannot see. Copy the folder with 'cp -rL', or run 'make setup' and 'neverreal grid'."
    done < <(find "$root" -name '.*' ! -path "$root" -prune -o -type l -exec realpath -- {} + 2>/dev/null)
}

# folders_of FILE_LIST SHOWN: the folders outside SHOWN that hold those files, or what they link to.
# Both lists end each path with a NUL.
folders_of() {
    local path folders=() parents=()
    while IFS= read -rd '' path; do
        [[ ! -d $path || $path/ == "$2"/* ]] || folders+=("$path")
    done < <(
        {
            cat "$1"
            xargs -0 realpath -- <"$1" 2>/dev/null | tr '\n' '\0'
        } | while IFS= read -rd '' path; do printf '%s\0' "${path%/*}"; done | sort -zu
    )
    # Many folders, such as one for each patient, give way to their parents.
    while [ ${#folders[@]} -gt $most_mounts ] && [ "${parents[*]:-}" != "${folders[*]}" ]; do
        parents=("${folders[@]}") folders=()
        while IFS= read -rd '' path; do folders+=("$path"); done < <(
            for path in "${parents[@]}"; do
                if [[ $path == /*/*/* ]] && ! is_reserved "${path%/*}"; then path=${path%/*}; fi
                printf '%s\0' "$path"
            done | sort -zu
        )
    done
    [ ${#folders[@]} = 0 ] || printf '%s\0' "${folders[@]}"
}

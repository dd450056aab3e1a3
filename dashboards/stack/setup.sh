#!/bin/sh
# Says which folders docker-compose.yml mounts, and as whom the exporter runs.
# Compose cannot mount a folder only if it exists, so this looks first.
#
# Usage: sh dashboards/stack/setup.sh [FOLDER_OF_REPOSITORIES ...]
set -eu

root=$(cd "$(dirname "$0")/../.." && pwd)
mounts="$root/docker-compose.override.yml"
mark="# Written by dashboards/stack/setup.sh. Run it again after installing an agent."

fail() {
    echo "$1" >&2
    exit 2
}

# A YAML string in which Compose finds no variable.
quoted() {
    printf "'%s'" "$(printf %s "$1" | sed -e "s/'/''/g" -e 's/\$/$$/g')"
}

mount() {
    [ -d "$1" ] || return 0
    echo "Mounting $1, read-only" >&2
    printf '      - { type: bind, read_only: true, bind: { create_host_path: false }, source: %s, target: %s }\n' \
        "$(quoted "$(cd "$1" && pwd -P)")" "$(quoted "$2")"
}

# The transcripts' own folders, where the agent keeps them apart from its credentials.
agents() {
    claude=${CLAUDE_CONFIG_DIR:-$HOME/.claude}
    [ "$claude" = "${claude%%,*}" ] || echo "Only the first folder in CLAUDE_CONFIG_DIR is mounted." >&2
    mount "${claude%%,*}/projects" /agents/.claude/projects
    mount "${XDG_CONFIG_HOME:-$HOME/.config}/claude/projects" /agents/.config/claude/projects
    for folder in sessions archived_sessions; do
        mount "${CODEX_HOME:-$HOME/.codex}/$folder" "/agents/.codex/$folder"
    done
    for folder in .gemini/tmp .cache/.gemini/tmp; do
        mount "${GEMINI_CLI_HOME:-$HOME}/$folder" "/agents/$folder"
    done
    mount "${XDG_DATA_HOME:-$HOME/.local/share}/opencode" /agents/.local/share/opencode
    mount "$HOME/.cursor/ai-tracking" /agents/.cursor/ai-tracking
}

# Transcripts name a repository by its path here, with or without its symbolic links.
repositories() {
    for folder; do
        given=$(cd "$folder" && pwd) real=$(cd "$folder" && pwd -P)
        mount "$given" "$given"
        [ "$given" = "$real" ] || mount "$real" "$real"
    done
}

[ "$(id -u)" != 0 ] || fail "Run this as the user who runs the agents, not as root."
for folder; do
    [ -d "$folder" ] || fail "$folder is not a folder."
    case "$(cd "$HOME" && pwd -P)/" in
    "$(cd "$folder" && pwd -P | sed 's,/$,,')"/*)
        fail "$folder holds your home and its credentials. Name the folders that hold your repositories."
        ;;
    esac
done
if [ -e "$mounts" ] && [ "$(head -n 1 "$mounts")" != "$mark" ]; then
    fail "$mounts was not written by this script. Move it away first."
fi

volumes=$(agents && repositories "$@")
cat >"$mounts" <<END
$mark
services:
  exporter:
    user: "$(id -u):$(id -g)"
    environment:
      STACK_IS_SET_UP: "yes"
    volumes:
      - handover:/handover
$volumes
END
[ $# != 0 ] || echo "No folder of repositories was named, so spend will have no tasks." >&2
echo "Now run: docker compose up -d" >&2

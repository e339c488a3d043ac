//! The options of grep and ripgrep that take no value. With one that is in no table, which word is
//! the pattern and which files are opened cannot be known.

pub(super) const GREP_FLAGS: &str = "-0 -1 -2 -3 -4 -5 -6 -7 -8 -9 -E -F -G -P -H -I -L -R -S -T -U -V -Z \
    -a -b -c -h -i -l -n -o -q -r -s -v -w -x -y -z --extended-regexp --fixed-strings --basic-regexp \
    --perl-regexp --ignore-case --no-ignore-case --word-regexp --line-regexp --null-data --no-messages \
    --invert-match --version --help --byte-offset --line-number --line-buffered --with-filename \
    --no-filename --only-matching --quiet --silent --text --recursive --dereference-recursive \
    --files-without-match --files-with-matches --count --initial-tab --null --no-group-separator \
    --color --colour --binary";

pub(super) const RIPGREP_FLAGS: &str = "-. -0 -F -H -I -L -N -P -S -U -V -a -b -c -h -i -l -n -o -p -q -s -u -v \
    -w -x -z --search-zip --case-sensitive --crlf --fixed-strings --ignore-case --invert-match \
    --line-regexp --mmap --no-mmap --multiline --multiline-dotall --no-unicode --null-data --pcre2 \
    --smart-case --stop-on-nonmatch --text --word-regexp --binary --follow --hidden --no-ignore \
    --no-ignore-dot --no-ignore-exclude --no-ignore-files --no-ignore-global --no-ignore-parent \
    --no-ignore-vcs --no-require-git --one-file-system --unrestricted --block-buffered --byte-offset \
    --column --no-column --heading --no-heading --help --include-zero --line-buffered --line-number \
    --no-line-number --max-columns-preview --null --only-matching --passthru --pretty --quiet --trim \
    --vimgrep --with-filename --no-filename --sort-files --count --count-matches --files-with-matches \
    --files-without-match --json --no-ignore-messages --no-messages --stats --no-config --type-list \
    --version --no-context-separator --ignore --no-hidden --no-follow --glob-case-insensitive";

//! Keeps git from committing a mask in place of the file that it covers.
//!
//! In each work tree with masks, git ignores them, and a filter gives it what the index already has.
//! For a file that is not in the index the filter fails, and so does `git add --force`.

use std::{
    collections::BTreeMap,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use super::{
    git::{self, Config},
    layout::{Access, Layout, Mount},
};

const DIRECTORY: &str = "/run/byleave/git";

/// `paths` by the top of the innermost work tree that holds each.
pub fn by_work_tree<'a>(
    paths: impl Iterator<Item = &'a Path>,
) -> BTreeMap<&'a Path, Vec<&'a Path>> {
    let mut trees = BTreeMap::<_, Vec<_>>::new();
    for path in paths.filter(|path| path.iter().all(|name| name != ".git")) {
        if let Some(root) = path.ancestors().skip(1).find(|above| above.join(".git").exists()) {
            trees.entry(root).or_default().push(path);
        }
    }
    trees
}

/// Adds the files that git needs to `layout`, and gives the settings that name them.
pub fn git_settings(layout: &mut Layout, global: &Config) -> Vec<(String, String)> {
    let masks = layout.0.iter().filter(|(_, mount)| matches!(mount, Mount::Mask { .. }));
    let masks = Vec::from_iter(masks.map(|(path, _)| path.clone()));
    let mut settings = Vec::new();
    for (root, masks) in by_work_tree(masks.iter().map(PathBuf::as_path)) {
        let Some(git_dir) = git::directory_of(root) else { continue };
        let config = global.with(&git_dir);
        let mut config_text = String::from("[core]\n");
        for (key, attribute) in [("excludesfile", ""), ("attributesfile", " filter=byleave-mask")] {
            // The person's own file still holds, if the command may read it.
            let own = config.paths(&format!("core.{key}"), root).pop();
            let own = own.and_then(|file| file.canonicalize().ok());
            let own = own.filter(|file| layout.access(file) >= Access::Read);
            let mut text = own.map(|file| git::text(&file) + "\n").unwrap_or_default();
            for name in masks.iter().filter_map(|mask| mask.strip_prefix(root).ok()) {
                text += &format!("/{}{attribute}\n", pattern(name));
            }
            let file = format!("{DIRECTORY}/{}.{key}", settings.len());
            config_text += &format!("{key} = {file}\n");
            layout.set(file, Mount::Text(text.into()));
        }
        config_text +=
            "[filter \"byleave-mask\"]\nclean = git cat-file blob :0:%f\nsmudge = cat\nrequired\n";
        let file = format!("{DIRECTORY}/{}.config", settings.len());
        settings.push((format!("includeIf.gitdir:{}.path", pattern(&git_dir)), file.clone()));
        layout.set(file, Mount::Text(config_text.into()));
    }
    settings
}

/// A pattern for `path` that needs no quoting in any of git's files.
fn pattern(path: &Path) -> String {
    let plain = |byte: &u8| match byte.is_ascii_alphanumeric() || b"/._-".contains(byte) {
        true => char::from(*byte),
        false => '?',
    };
    path.as_os_str().as_bytes().iter().map(plain).collect()
}

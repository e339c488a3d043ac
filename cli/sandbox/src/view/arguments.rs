//! Turns a [`Layout`] into bubblewrap's arguments.

use std::{
    ffi::{OsStr, OsString},
    fs::{self, File},
    io::{self, Read, Seek},
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::fs::symlink,
    },
    path::{Path, PathBuf},
};

use rustix::fs::{MemfdFlags, memfd_create};

use super::layout::{Layout, Mount};
use crate::store;

/// The mounts' part of a bubblewrap command.
#[derive(Default)]
pub struct Arguments {
    pub words: Vec<OsString>,
    /// The contents of files, which `words` name by number.
    pub files: Vec<OwnedFd>,
    /// Empty files that were made to mount on, to remove at the end.
    pub placeholders: Vec<PathBuf>,
}

impl Arguments {
    pub fn of(layout: &Layout) -> io::Result<Self> {
        let layout = with_shallow_private_directories(layout);
        let mut arguments = Self::default();
        arguments.words.extend(["--proc", "/proc", "--dev", "/dev"].map(OsString::from));
        // Root needs no capability to change the kernel's settings there.
        if rustix::process::geteuid().is_root() {
            arguments.push("--remount-ro", &[&"/proc"]);
        }
        for (path, mount) in &layout.0 {
            if let Some((_, Mount::Private(source))) = layout.around(path) {
                arguments.make_room(
                    &source.join(path.file_name().unwrap_or_default()),
                    path,
                    mount,
                )?;
                if matches!(mount, Mount::Link(_)) {
                    continue;
                }
            }
            arguments.mount(path, mount, &layout)?;
        }
        let hidden = layout.0.iter().filter(|(_, mount)| **mount == Mount::Hidden);
        for path in hidden.map(|(path, _)| path.as_path()).chain([Path::new("/")]) {
            arguments.push("--remount-ro", &[&path]);
        }
        Ok(arguments)
    }

    fn mount(&mut self, path: &Path, mount: &Mount, layout: &Layout) -> io::Result<()> {
        match mount {
            Mount::ReadOnly => self.push("--ro-bind", &[&path, &path]),
            Mount::Writable => {
                // A mount point cannot be renamed, even under a later mount. So the pins are
                // covered again, and files still move between them as on one file system.
                let pins = layout.pins(path);
                if !pins.is_empty() {
                    self.push("--bind", &[&path, &path]);
                    pins.iter().rev().for_each(|pin| self.push("--tmpfs", &[pin]));
                }
                self.push("--bind", &[&path, &path]);
            }
            Mount::Overlay { upper, work } => {
                self.push("--overlay-src", &[&path]);
                self.push("--overlay", &[upper, work, &path]);
            }
            Mount::Hidden | Mount::Scratch => self.push("--tmpfs", &[&path]),
            Mount::Mask { size, mode } => {
                self.data("--ro-bind-data", path, io::repeat(b'\n').take(*size), *mode)?
            }
            Mount::Text(text) => self.data("--file", path, text.as_slice(), 0o444)?,
            Mount::Moved(source) => self.push("--ro-bind", &[source, &path]),
            Mount::Private(source) => self.push("--bind", &[source, &path]),
            Mount::Device(source) => self.push("--dev-bind", &[source, &path]),
            Mount::Link(target) => self.push("--symlink", &[target, &path]),
        }
        Ok(())
    }

    fn data(
        &mut self,
        flag: &str,
        path: &Path,
        mut contents: impl Read,
        mode: u32,
    ) -> io::Result<()> {
        let mut file = File::from(memfd_create("mask", MemfdFlags::CLOEXEC)?);
        io::copy(&mut contents, &mut file)?;
        file.rewind()?;
        self.push("--perms", &[&format!("{mode:04o}")]);
        self.push(flag, &[&file.as_raw_fd().to_string(), &path]);
        self.files.push(file.into());
        Ok(())
    }

    /// An earlier command may have left a link where a mount goes, and bubblewrap would follow it.
    fn make_room(&mut self, point: &Path, path: &Path, mount: &Mount) -> io::Result<()> {
        let is_file = match mount {
            Mount::Link(target) if fs::read_link(point).is_ok_and(|it| it == *target) => {
                return Ok(());
            }
            Mount::Link(target) => {
                store::remove(point);
                return symlink(target, point);
            }
            Mount::ReadOnly | Mount::Writable => !path.is_dir(),
            other => matches!(other, Mount::Mask { .. } | Mount::Text(_)),
        };
        let fits = |found: fs::Metadata| if is_file { found.is_file() } else { found.is_dir() };
        if !point.symlink_metadata().is_ok_and(fits) {
            let _ = fs::remove_file(point).or_else(|_| fs::remove_dir(point));
            self.placeholders.extend(is_file.then(|| point.to_owned()));
        }
        match point.symlink_metadata() {
            Ok(found) if found.is_symlink() => Err(io::ErrorKind::AlreadyExists.into()),
            _ => Ok(()),
        }
    }

    fn push(&mut self, flag: &str, values: &[&dyn AsRef<OsStr>]) {
        self.words.push(flag.into());
        self.words.extend(values.iter().map(|value| value.as_ref().to_owned()));
    }
}

/// Adds a hidden directory above each mount that lies deep in a private one, so that no step of the
/// way to it is a command's to replace.
fn with_shallow_private_directories(layout: &Layout) -> Layout {
    let mut shallow = layout.clone();
    for path in layout.0.keys() {
        if let Some((root, Mount::Private(_))) = layout.around(path)
            && let Some(first) = path.ancestors().skip(1).find(|it| it.parent() == Some(root))
        {
            shallow.set(first, Mount::Hidden);
        }
    }
    shallow
}

//! Writes Surety's own data and config files. They contain user data, so only the owner may
//! access them: directories get mode 0700 and files 0600.

use std::fs::{DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;

use tempfile::NamedTempFile;

/// Creates `directory` and its missing ancestors.
pub(crate) fn create_dir(directory: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(directory)
}

/// Opens `path` for reading and writing, and creates it if it is missing.
pub(crate) fn open_file(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).create(true).truncate(false).mode(0o600).open(path)
}

/// Atomically replaces the file at `path`: if the process is killed, the file has either its old
/// content or `bytes`. The parent directory must exist.
pub(crate) fn replace_file(path: &Path, bytes: &[u8]) -> io::Result<()> {
    write_temporary_file(path, bytes)?.persist(path)?;
    Ok(())
}

/// Like [`replace_file`], but also syncs the file and its directory, so that the guarantee holds
/// after a power failure.
pub(crate) fn replace_file_durably(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let file = write_temporary_file(path, bytes)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    File::open(get_parent_directory(path)?)?.sync_all()
}

/// Writes `bytes` to a new file in the directory of `target`, since a rename cannot cross file
/// systems.
fn write_temporary_file(target: &Path, bytes: &[u8]) -> io::Result<NamedTempFile> {
    let mut file = NamedTempFile::new_in(get_parent_directory(target)?)?;
    file.write_all(bytes)?;
    Ok(file)
}

fn get_parent_directory(path: &Path) -> io::Result<&Path> {
    let parent = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    Ok(if parent.as_os_str().is_empty() { Path::new(".") } else { parent })
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn replacement_is_owner_only_and_leaves_no_temporary_file() {
        for replace in [replace_file, replace_file_durably] {
            let directory = tempfile::tempdir().unwrap();
            let path = directory.path().join("data.json");
            fs::write(&path, "old").unwrap();
            replace(&path, b"new").unwrap();
            assert_eq!(fs::read(&path).unwrap(), b"new");
            assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
            assert_eq!(directory.path().read_dir().unwrap().count(), 1);
        }
    }
}

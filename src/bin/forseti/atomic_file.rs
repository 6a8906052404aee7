//! A file that gets its new content completely or not at all.
//!
//! The content is written to a staging file, which is renamed over the target on commit. A rename is not always
//! possible or right: the target may have other hard links, be a bind mount, lie in a sticky or read-only directory, or
//! have an owner that this user cannot assign. The complete staging file is then copied into the target instead.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use forseti::os::file::{copy_permissions, create_unnamed_file, link_unnamed_file, sync_file};
use forseti::os::limits::get_default_temp_dir;
use parking_lot::Mutex;
use tempfile::{NamedTempFile, TempPath};

/// The named staging files that exist. The lock is also held during a commit, so that a signal cannot interrupt one.
static STAGING_PATHS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Waits for a commit in progress, removes all staging files and blocks later commits. The process must exit next.
pub fn discard_all() {
    let paths = STAGING_PATHS.lock();
    for path in paths.iter() {
        let _ = fs::remove_file(path);
    }
    std::mem::forget(paths);
}

/// A writer whose target is unchanged until [`commit`](AtomicFile::commit).
pub struct AtomicFile {
    /// The target, with symbolic links resolved.
    path: PathBuf,
    /// The target opened for writing, if it exists.
    target: Option<File>,
    /// Created by the first write. By then the input has been listed, so it cannot include a named staging file.
    staging: Option<StagingFile>,
}

impl AtomicFile {
    /// Prepares to replace `target`, which is open at `path`, or to create `path`. Fails if that is not permitted.
    pub fn new(path: PathBuf, target: Option<File>) -> io::Result<AtomicFile> {
        StagingFile::create(&path, target.is_some())?;
        Ok(AtomicFile { path, target, staging: None })
    }

    /// Gives the target everything that has been written.
    pub fn commit(mut self) -> io::Result<()> {
        let mut staging = self.take_staging()?;
        let can_rename = staging.is_beside_target
            && self
                .target
                .as_ref()
                .is_none_or(|target| !has_other_links(target) && copy_permissions(target, &staging.file).is_ok());
        if can_rename {
            // Syncing is slow, so it precedes the lock: a signal during it still leaves the old content.
            sync_file(&staging.file)?;
            let result = staging.rename(&self.path);
            if result.is_ok() || self.target.is_none() {
                return result;
            }
        }
        let mut target = self.target.expect("a new file is always renamed");
        overwrite_file(&mut target, &mut staging.file)?;
        sync_file(&target)
    }

    fn take_staging(&mut self) -> io::Result<StagingFile> {
        self.staging.take().map_or_else(|| StagingFile::create(&self.path, self.target.is_some()), Ok)
    }
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let staging = self.take_staging()?;
        self.staging.insert(staging).file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct StagingFile {
    file: File,
    /// The file's name, if the file system does not support unnamed files.
    path: Option<TempPath>,
    is_beside_target: bool,
}

impl StagingFile {
    fn create(target_path: &Path, target_exists: bool) -> io::Result<StagingFile> {
        let directory = get_directory(target_path);
        let unnamed =
            create_unnamed_file(directory).map(|file| StagingFile { file, path: None, is_beside_target: true });
        match unnamed.or_else(|_| StagingFile::create_named(directory, target_exists)) {
            // A writable file can lie in a read-only directory.
            Err(_) if target_exists => {
                let file = tempfile::tempfile_in(get_default_temp_dir())?;
                Ok(StagingFile { file, path: None, is_beside_target: false })
            }
            result => result,
        }
    }

    fn create_named(directory: &Path, is_private: bool) -> io::Result<StagingFile> {
        let mut options = File::options();
        options.read(true).write(true).create_new(true);
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, if is_private { 0o600 } else { 0o666 });
        #[cfg(not(unix))]
        let _ = is_private;
        let mut paths = STAGING_PATHS.lock();
        let (file, path) = create_with_unique_name(directory, |path| options.open(path))?.into_parts();
        paths.push(path.to_path_buf());
        Ok(StagingFile { file, path: Some(path), is_beside_target: true })
    }

    fn rename(&mut self, target_path: &Path) -> io::Result<()> {
        let _guard = STAGING_PATHS.lock();
        let path = match self.path.take() {
            Some(path) => path,
            None => create_with_unique_name(get_directory(target_path), |path| link_unnamed_file(&self.file, path))?
                .into_temp_path(),
        };
        Ok(path.persist(target_path)?)
    }
}

/// Calls `create` with a random path in `directory`. Its length does not depend on the target's name, which may be at
/// the file system's limit already.
fn create_with_unique_name<T>(
    directory: &Path,
    create: impl FnMut(&Path) -> io::Result<T>,
) -> io::Result<NamedTempFile<T>> {
    tempfile::Builder::new().prefix(".forseti-").make_in(directory, create)
}

fn get_directory(path: &Path) -> &Path {
    path.parent().expect("the path is absolute and names a file")
}

fn has_other_links(file: &File) -> bool {
    cfg_select! {
        unix => !file.metadata().is_ok_and(|metadata| std::os::unix::fs::MetadataExt::nlink(&metadata) <= 1),
        _ => {
            // The count is not available, so there may be some.
            let _ = file;
            true
        }
    }
}

/// Replaces the content of `target` with that of `source`, in place.
fn overwrite_file(target: &mut File, source: &mut File) -> io::Result<()> {
    let _guard = STAGING_PATHS.lock();
    let (old_len, new_len) = (target.metadata()?.len(), source.metadata()?.len());
    let mut copy_range = |start: u64, end: u64| {
        source.seek(SeekFrom::Start(start))?;
        (&*target).seek(SeekFrom::Start(start))?;
        io::copy(&mut source.take(end - start), &mut &*target)
    };
    // The part that needs new blocks goes first, so that a full disk is found while the old content is still intact.
    let common_len = old_len.min(new_len);
    if let Err(error) = copy_range(common_len, new_len) {
        return target.set_len(old_len).and(Err(error));
    }
    copy_range(0, common_len)?;
    target.set_len(new_len)
}

//! The file operations that replace one file with another.

#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::path::Path;

/// Creates a file in `directory` that has no name until [`link_unnamed_file`] is called. The umask and the directory's
/// default ACL apply to it. Fails unless the system and the file system support `O_TMPFILE`.
pub fn create_unnamed_file(directory: &Path) -> io::Result<File> {
    cfg_select! {
        target_os = "linux" => {
            use rustix::fs::{Mode, OFlags};
            let flags = OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC;
            let file = rustix::fs::open(directory, flags, Mode::from_raw_mode(0o666))?.into();
            // Linking needs `/proc`, which may not be mounted.
            std::fs::symlink_metadata(get_descriptor_path(&file)).map(|_| file)
        }
        _ => {
            let _ = directory;
            Err(io::ErrorKind::Unsupported.into())
        }
    }
}

/// Gives the name `path` to a file from [`create_unnamed_file`].
pub fn link_unnamed_file(file: &File, path: &Path) -> io::Result<()> {
    cfg_select! {
        target_os = "linux" => {
            use rustix::fs::{AtFlags, CWD};
            Ok(rustix::fs::linkat(CWD, get_descriptor_path(file), CWD, path, AtFlags::SYMLINK_FOLLOW)?)
        }
        _ => {
            let _ = (file, path);
            Err(io::ErrorKind::Unsupported.into())
        }
    }
}

#[cfg(target_os = "linux")]
fn get_descriptor_path(file: &File) -> String {
    format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(file))
}

/// Writes `file` to its storage. On macOS [`File::sync_all`] uses `F_FULLFSYNC`, which SMB shares reject.
pub fn sync_file(file: &File) -> io::Result<()> {
    cfg_select! {
        unix => Ok(rustix::fs::fsync(file)?),
        _ => file.sync_all(),
    }
}

/// Gives `destination` the owner, group, ACL, extended attributes and mode of `source`, or fails.
pub fn copy_permissions(source: &File, destination: &File) -> io::Result<()> {
    cfg_select! {
        any(target_os = "linux", target_os = "macos") => {
            use std::os::unix::fs::{MetadataExt, fchown};
            let metadata = source.metadata()?;
            fchown(destination, Some(metadata.uid()), Some(metadata.gid()))?;
            copy_extended_attributes(source, destination)?;
            destination.set_permissions(metadata.permissions())
        }
        _ => {
            let _ = (source, destination);
            Err(io::ErrorKind::Unsupported.into())
        }
    }
}

/// Linux stores an ACL as an extended attribute.
#[cfg(target_os = "linux")]
fn copy_extended_attributes(source: &File, destination: &File) -> io::Result<()> {
    use rustix::fs::{XattrFlags, fgetxattr, flistxattr, fremovexattr, fsetxattr};
    use rustix::io::Errno;

    /// The kernel's limit on a list of names, and on a value.
    const MAX_SIZE: usize = 64 << 10;
    /// These describe the old content, and writing to the file would invalidate them.
    const CONTENT_ATTRIBUTES: [&[u8]; 3] = [b"security.capability", b"security.evm", b"security.ima"];

    // `destination` may have inherited its directory's default ACL.
    match fremovexattr(destination, "system.posix_acl_access") {
        Ok(()) | Err(Errno::NODATA | Errno::NOTSUP) => {}
        Err(error) => return Err(error.into()),
    }
    let (mut names, mut value) = (vec![0; MAX_SIZE], vec![0; MAX_SIZE]);
    let names_len = match flistxattr(source, &mut names[..]) {
        Err(Errno::NOTSUP) => 0,
        result => result?,
    };
    for name in names[..names_len].split(|&byte| byte == 0) {
        if !name.is_empty() && !CONTENT_ATTRIBUTES.contains(&name) {
            let value_len = fgetxattr(source, name, &mut value[..])?;
            fsetxattr(destination, name, &value[..value_len], XattrFlags::empty())?;
        }
    }
    Ok(())
}

#[cfg(target_os = "macos")]
fn copy_extended_attributes(source: &File, destination: &File) -> io::Result<()> {
    use std::os::fd::AsRawFd;
    let flags = libc::COPYFILE_ACL | libc::COPYFILE_XATTR;
    // SAFETY: both descriptors are open, and a null state is allowed.
    let status = unsafe { libc::fcopyfile(source.as_raw_fd(), destination.as_raw_fd(), std::ptr::null_mut(), flags) };
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

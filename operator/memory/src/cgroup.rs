//! The memory limit of this process's cgroup, which in a pod is the container's.

use std::path::Path;

/// In bytes. `None` if there is none, or if it cannot be read.
pub fn cgroup_limit() -> Option<usize> {
    lowest_limit(|path| std::fs::read_to_string(path).ok())
}

/// The limit of any parent holds too. In a container the cgroup's own folder may be mounted as the root.
fn lowest_limit(read: impl Fn(&Path) -> Option<String>) -> Option<usize> {
    let cgroups = read(Path::new("/proc/self/cgroup"))?;
    let limits = cgroups.lines().filter_map(|line| {
        let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
        let (root, file) = match controllers {
            "" => ("/sys/fs/cgroup", "memory.max"),
            _ if controllers.split(',').any(|one| one == "memory") => {
                ("/sys/fs/cgroup/memory", "memory.limit_in_bytes")
            }
            _ => return None,
        };
        let folders = Path::new(path.trim_start_matches('/')).ancestors();
        folders.filter_map(|folder| read(&Path::new(root).join(folder).join(file))?.trim().parse().ok()).min()
    });
    limits.min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_lowest_limit_in_either_version() {
        let files = [
            ("/sys/fs/cgroup/free/memory.max", "max\n"),
            ("/sys/fs/cgroup/pod/memory.max", "100\n"),
            ("/sys/fs/cgroup/pod/container/memory.max", "200\n"),
            ("/sys/fs/cgroup/memory/memory.limit_in_bytes", "300\n"),
        ];
        for (cgroups, expected) in [
            ("0::/free\n", None),
            ("0::/pod/container\n", Some(100)),
            ("5:cpu:/pod\n4:memory:/not/mounted\n0::/\n", Some(300)),
            ("nonsense", None),
        ] {
            let all = || files.into_iter().chain([("/proc/self/cgroup", cgroups)]);
            let read = |path: &Path| all().find(|(name, _)| path == Path::new(name)).map(|(_, text)| text.to_owned());
            assert_eq!(lowest_limit(read), expected, "{cgroups}");
        }
    }
}

//! How much memory Linux lets this process use.

use std::fs::read_to_string;
use std::path::Path;

/// The lowest of `ulimit -d`, half of `ulimit -v`, and its control groups' limits. Other systems give none.
pub(super) fn of_this_process() -> Option<usize> {
    let read = |path| read_to_string(path).unwrap_or_default();
    let of_groups = of_groups(&read("/proc/self/cgroup"), Path::new("/sys/fs/cgroup"));
    of_resources(&read("/proc/self/limits")).into_iter().chain(of_groups).min()
}

fn of_resources(limits: &str) -> Option<usize> {
    let soft_limit = |name| {
        let rest = limits.lines().find_map(|line| line.strip_prefix(name))?;
        rest.split_whitespace().next()?.parse::<usize>().ok()
    };
    // Stacks and the allocator's arenas reserve far more addresses than they use.
    let of_addresses = soft_limit("Max address space").map(|bytes| bytes / 2);
    soft_limit("Max data size").into_iter().chain(of_addresses).min()
}

/// Each line is `ID:CONTROLLERS:PATH`, with no controllers in version 2. A group's ancestors bind it
/// too, and in a container the root is the group itself.
fn of_groups(groups: &str, root: &Path) -> Option<usize> {
    let limit = |line: &str| {
        let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
        let (root, file) = match controllers {
            "" => (root.to_owned(), "memory.max"),
            "memory" => (root.join("memory"), "memory.limit_in_bytes"),
            _ => return None,
        };
        let limit_of = |group| read_to_string(root.join(group).join(file)).ok()?.trim().parse().ok();
        Path::new(group).ancestors().filter_map(limit_of).min()
    };
    groups.lines().filter_map(limit).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_is_bound_by_its_ancestors_in_either_version() {
        let root = tempfile::tempdir().unwrap();
        for (file, limit) in [
            ("a/b/memory.max", "max\n"),
            ("a/memory.max", "500\n"),
            ("memory/memory.limit_in_bytes", "700\n"),
        ] {
            let file = root.path().join(file);
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::fs::write(file, limit).unwrap();
        }
        assert_eq!(of_groups("0::/a/b\n", root.path()), Some(500));
        assert_eq!(of_groups("5:cpu:/a\n4:memory:/outside/the/container\n", root.path()), Some(700));
        assert_eq!(of_groups("0::/\n", root.path()), None);
    }
}

//! Files reach a Pod and come back with no filesystem in common.

use std::{
    fs::{self, Permissions},
    os::unix::fs::{MetadataExt, PermissionsExt, symlink},
};

use agentflow::target::Kubernetes;
use agentflow_tests::conformance::{Rig, run, sh};

use crate::cluster::Cluster;

/// With busybox's tar and with GNU's.
#[tokio::test]
async fn a_large_and_odd_workspace_comes_back_exactly() {
    let rig = Rig::new(Cluster::shared().await);
    let mut large = vec![0; 32 << 20];
    fastrand::Rng::with_seed(1).fill(&mut large);
    let long = format!("{}/new\nline é", "d".repeat(200));

    for image in ["agentflow-busybox", "agentflow-agents"] {
        let spec = rig.spec_on(Kubernetes::image(image).memory_mib(256)).await;
        let at = |name: &str| spec.workspace.join(name);
        let mode = |name| at(name).metadata().unwrap().mode() & 0o777;
        for directory in [&long[..200], "empty", "locked"] {
            fs::create_dir(at(directory)).unwrap();
        }
        fs::write(at("large"), &large).unwrap();
        fs::write(at(&long), "long").unwrap();
        fs::write(at("locked/file"), "").unwrap();
        fs::set_permissions(at("locked/file"), Permissions::from_mode(0o666)).unwrap();
        fs::set_permissions(at("locked"), Permissions::from_mode(0o555)).unwrap();
        symlink("../a//./b/", at("link")).unwrap();
        let inode = at("large").metadata().unwrap().ino();

        let script = "cp large copy && cat d*/new* > seen && ln seen twin && mkfifo pipe";
        rig.stdout(&spec, script).await;

        assert!(fs::read(at("copy")).unwrap() == large, "{image}");
        assert_eq!(at("large").metadata().unwrap().ino(), inode);
        for name in [&long, "seen", "twin"] {
            assert_eq!(fs::read(at(name)).unwrap(), b"long");
        }
        assert_eq!([mode("locked"), mode("locked/file")], [0o555, 0o666]);
        assert_eq!(at("link").read_link().unwrap().as_os_str(), "../a//./b/");
        assert!(at("empty").is_dir() && !at("pipe").exists());
    }
    rig.close().await;
}

#[tokio::test]
async fn files_outlive_a_process_that_ran_out_of_memory() {
    let rig = Rig::new(Cluster::shared().await);
    let target = Kubernetes::image("agentflow-busybox").memory_mib(32);
    let spec = rig.spec_on(target).await;
    let mut sandbox = rig.open(&spec).await;
    let ran = run(
        &mut *sandbox,
        &sh("touch made; a=a; while :; do a=$a$a; done"),
    )
    .await;
    assert!(ran.exit.out_of_memory);
    sandbox.collect(&ran.mask).await.unwrap();
    assert!(spec.workspace.join("made").exists());
    drop(sandbox);
    rig.close().await;
}

//! What scanners need of the SBOM, as the parsers that CycloneDX's Python library uses read it.

use super::*;

const READ: &str = "
import json, sys, uuid
from packageurl import PackageURL
bom = json.load(open(sys.argv[1]))
serial = uuid.UUID(bom['serialNumber'])
urls = [PackageURL.from_string(it['purl']) for it in bom['components'] if it['type'] == 'container']
urls = [[url.type, url.name, url.version, url.qualifiers] for url in urls]
print(json.dumps({'serial': serial.urn, 'version': serial.version, 'urls': urls}))
";

#[test]
fn the_sbom_has_a_serial_number_of_its_archive_and_a_package_url_for_each_image() {
    let python = need!(tools::program("cyclonedx-python")).canonicalize().unwrap();
    let (project, digest) = (need!(project()), format!("sha256:{}", sha256("image")));
    demo("1.0.0").write(&project, "../upstream");
    let containers = json!([
        {"name": "a", "image": "nginx"},
        {"name": "b", "image": format!("registry.example.com:5000/team/shop:1.2@{digest}")},
    ]);
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": {"containers": containers}});
    project.write("../upstream/templates/pod.yaml", format!("{pod:#}"));
    project.run(&["init", "../upstream"]).ok();
    let package = || {
        let sbom = project.run(&["package", "--format=json"]).ok().json()["sbom"].clone();
        project.exec(&python, &["-c", READ, sbom.as_str().unwrap()]).ok().json()
    };
    let first = package();
    let expected = json!([
        ["oci", "nginx", null, {"repository_url": "docker.io/library/nginx", "tag": "latest"}],
        ["oci", "shop", digest, {"repository_url": "registry.example.com:5000/team/shop", "tag": "1.2"}],
    ]);
    assert_eq!((&first["urls"], &first["version"]), (&expected, &json!(5)));
    assert_eq!(package()["serial"], first["serial"]);
    project.write("chart/README.md", "Another archive.\n");
    assert_ne!(package()["serial"], first["serial"]);
}

//! The inputs that a corpus starts from.

use roadstead_model::{PageToken, Value, protobuf, value, yaml};

use crate::objects::Kind;

const SAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../crates/roadstead/tests/samples");

const WRITTEN: [&str; 18] = [
    "lapp=web,tier!=db,env in (a, b),!old,size>3,example.com/x notin (),y",
    r"fspec.nodeName=a\,b,status.phase!=Running,x==\=",
    "q1.5Gi\x00100m",
    "q-12e3\x009223372036854775807Ei",
    "j.a[?(@.b>=1)].c[-1:]\0{\"a\":[{\"b\":2,\"c\":[1,2]}]}",
    "j..b['x.y','z'][0:4:2].*\0{\"b\":{\"x.y\":[{\"k\":true}]}}",
    "ya: &x [0644, 1e3, on, ~, !!str 1]\nb:\n  <<: {k: *x}\n  t: |+\n    two\n\n'c': >-\n  d\n",
    "o{\"a\":[1,{\"b\":2}]}\0[{\"op\":\"move\",\"from\":\"/a/0\",\"path\":\"/a/-\"},{\"op\":\"copy\",\"from\":\"/a\",\"path\":\"/~1\"}]",
    "o{\"a\":[1]}\0[{\"op\":\"test\",\"path\":\"/a/0\",\"value\":1},{\"op\":\"replace\",\"path\":\"\",\"value\":{\"b\":1}},{\"op\":\"remove\",\"path\":\"/b\"}]",
    "cself.all(i, v, v % 2 == i || -v / 3 < 9223372036854775807) && self.map(v, v * 2u == 1u).size() > 0\0[]",
    "cself.substring(1, 2).split('', 3).join('-').replace('a', 'b', 1).lastIndexOf('é', 1) + self.charAt(0).size()\0\"aé\"",
    "c'%.2f %s %x %e'.format([1.5, self, 255, 2.0]).matches('^[a-z]+') ? strings.quote('a') : 'b'.findAll('b', 1)[0]\0{}",
    "cquantity(self).add(1).sub(quantity('1m')).isGreaterThan(quantity('1Ki')) && semver('v1.2', true).major() == 1\0\"1Mi\"",
    "ccidr('10.0.0.0/8').masked().containsIP(ip(self)) && url('https://a:1/b?c=d').getQuery().size() > 0\0\"10.1.1.1\"",
    "c(timestamp(self) + duration('1h30m') - timestamp(0)).getSeconds() + timestamp(self).getDayOfYear('-08:00')\0\"2020-01-01T00:00:00Z\"",
    "ccel.bind(x, lists.range(4).slice(1, 3).reverse().sort(), [x, [1]].flatten().distinct().sum() + x.max())\0null",
    "cself.?a.orValue({}).transformMap(k, v, int(double(v))) == {} || sets.contains([1], [1.0]) || has(self.b)\0{\"a\":{\"k\":1}}",
    "cformat.named('dns1123Label').value().validate(string(bytes(self))).hasValue() && type(uint('1')) == uint\0\"A\"",
];

/// An input for each small language, and several for each of the tests' sample objects.
pub fn seeds() -> Vec<Vec<u8>> {
    let token = PageToken { revision: Some(7), namespace: "shop".into(), name: "web".into(), remaining: Some(3) };
    let mut seeds: Vec<Vec<u8>> = WRITTEN.iter().map(|seed| seed.as_bytes().into()).collect();
    seeds.push(format!("t{}", token.encode()).into());
    for object in samples() {
        let Some(kind) = Kind::of(&object) else { continue };
        let mut message = vec![b'b'];
        protobuf::encode(&kind.shape, object["apiVersion"].str(), object["kind"].str(), &object, &mut message);
        seeds.push(message);
        seeds.extend(['a', 's', 'w'].map(|letter| format!("{letter}{object}\0{object}").into()));
    }
    let (pod, directives) = (owned_pod(), directives());
    seeds.extend([format!("a{pod}\0{pod}"), format!("s{pod}\0{directives}")].map(Vec::from));
    seeds
}

fn samples() -> impl Iterator<Item = Value> {
    let files = std::fs::read_dir(SAMPLES).expect("the samples are in the workspace").flatten();
    let texts = files.filter_map(|file| std::fs::read(file.path()).ok());
    texts.flat_map(|text| yaml::parse_all(&text).expect("the samples are YAML")).map(|parsed| parsed.value)
}

fn owned_pod() -> Value {
    let fields = value!({
        "f:metadata": {"f:finalizers": {"v:\"a/b\"": {}}},
        "f:spec": {"f:containers": {"k:{\"name\":\"a\"}": {".": {}, "f:args": {"i:0": {}}}}},
    });
    let entry = value!({"manager": "m", "operation": "Apply", "apiVersion": "v1", "fieldsType": "FieldsV1", "fieldsV1": fields});
    value!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "p", "finalizers": ["a/b"], "managedFields": [entry]},
        "spec": {"containers": [{"name": "a", "args": ["x"]}, {"name": "b"}], "volumes": [{"name": "v"}]},
    })
}

fn directives() -> Value {
    value!({
        "metadata": {"$deleteFromPrimitiveList/finalizers": ["a/b"], "labels": {"$patch": "replace"}},
        "spec": {
            "$setElementOrder/containers": [{"name": "c"}, {"name": "a"}],
            "containers": [{"name": "b", "$patch": "delete"}, {"name": "c"}],
            "volumes": [{"name": "v", "$retainKeys": ["name", "secret"], "secret": {}}],
        },
    })
}

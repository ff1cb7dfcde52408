//! String formats, quantities and times, each from samples and from those with a character changed.

use super::{Pair, object, read, verdict, version};
use crate::harness::{Value, value};

const FORMATS: &str = r##"
bsonobjectid: [507f1f77bcf86cd799439011]
byte: [YWJj, YWI=, YQ==]
cidr: [10.0.0.1/8, "fd00::1/64", "::ffff:1.2.3.4/120"]
creditcard: [4111 1111 1111 1111, "378282246310005"]
date: ["2024-02-29", "9999-12-31", "0000-01-01"]
date-time: ["2024-02-29T23:59:59.5+01:00", "9999-12-31T23:59:59Z"]
duration: [1h30m, 3 days, "0", 1.5µs]
email: [a.b@example.com, A "B" <a@example.com>, a@b (c), "\"a b\"@[10.0.0.1]", "G: a@b;"]
hexcolor: ["#fA0", ffaa00]
hostname: [a-1.example.com, a-b, é€.de]
ipv4: [10.0.0.1, "::ffff:1.2.3.4"]
ipv6: ["fd00::1", "1:2:3:4:5:6:7:8", "::1.2.3.4"]
isbn: [0-321-75104-3, 978-0321751041]
isbn10: [080442957X]
isbn13: [978 0321751041]
k8s-long-name: [a.b]
k8s-short-name: [a-b]
mac: ["00:00:5e:00:53:01", 0000.5e00.5301]
password: [a]
rgbcolor: ["rgb(0, 10,255)"]
ssn: [123-45-6789]
uri: ["https://u:p@example.com:80/a%20b?c#d", /a, "mailto:a@b", "http://[::1]/"]
uuid: [9b2e1c7a-3f1d-4c2b-8a55-0c1d2e3f4a5b]
uuid3: [9b2e1c7a-3f1d-3c2b-8a55-0c1d2e3f4a5b]
uuid4: [9b2e1c7a3f1d4c2b8a550c1d2e3f4a5b]
uuid5: [9b2e1c7a-3f1d-5c2b-8a55-0c1d2e3f4a5b]
"##;

const QUANTITIES: [&str; 12] = [
    "1e30",
    "1.5e-3",
    "1.125",
    "1.9999",
    "10P",
    "1000m",
    "1.5Gi",
    "0.0005Ki",
    "1024Ki",
    "9Ei",
    "1e18",
    "1234567890123456789012345678901234567890123",
];

const TIMES: [&str; 3] = ["9999-12-31T23:59:59Z", "2024-02-29T03:04:05.5+01:30", "0001-01-01T00:00:00Z"];

/// One of the samples, with one character put in, taken out or replaced.
fn misspell(pair: &mut Pair, samples: &[&str], strays: &str) -> String {
    let mut letters: Vec<char> = pair.pick(samples).chars().collect();
    let (at, stray) = (pair.dice.usize(..letters.len()), *pair.pick(&strays.chars().collect::<Vec<_>>()));
    match pair.dice.u8(..4) {
        0 => _ = letters.remove(at),
        1 => letters[at] = stray,
        2 => letters.insert(at, stray),
        _ => letters.push(stray),
    }
    letters.into_iter().collect()
}

pub(super) fn compare_in_builtin_kinds(pair: &mut Pair) {
    let mut quantities = QUANTITIES.map(String::from).to_vec();
    // kube-apiserver spells out every digit of a long exponent, and loses the scale of `1000E`.
    let has_few_zeros = |text: &String| {
        let is_huge = text.split_once(['e', 'E']).is_some_and(|(_, exponent)| exponent.len() > 3);
        !is_huge && roadstead_model::Quantity::respell(text).map_or(true, |it| !it.ends_with("000E"))
    };
    quantities.extend((0..pair.rounds / 2).map(|_| misspell(pair, &QUANTITIES, "0019.+-eEmi")).filter(has_few_zeros));
    for amount in quantities {
        let device = value!({"name": "a", "image": "a", "resources": {"limits": {"example.com/gpu": amount.as_str()}}});
        let volume = value!({"name": "a", "emptyDir": {"sizeLimit": amount.as_str()}});
        let mut specs = vec![(value!({"containers": [{"name": "a", "image": "a"}], "volumes": [volume]}), "volumes")];
        // Beyond this, whether kube-apiserver takes an amount for whole depends on how its thousandths overflow.
        let millis = Value::from(amount.as_str()).quantity().millis();
        if millis.unsigned_abs() < 1 << 62 || ["10P", "1e18", "1e30"].contains(&amount.as_str()) {
            specs.push((value!({"containers": [device]}), "containers"));
        }
        for (spec, kept) in specs {
            let pod = value!({"metadata": {"name": "a"}, "spec": spec});
            pair.compare(format_args!("the quantity {amount}"), |client| {
                let reply = client.post("/api/v1/namespaces/default/pods?dryRun=All", &pod);
                [format!("{} {}", reply.code, reply.body["spec"][kept])].into()
            });
        }
    }

    let mut times = TIMES.map(String::from).to_vec();
    times.extend((0..pair.rounds / 2).map(|_| misspell(pair, &TIMES, "0269,.:-+Zzt ")));
    for time in times {
        let taint = value!({"key": "a", "effect": "NoExecute", "timeAdded": time.as_str()});
        let node = value!({"metadata": {"name": "a"}, "spec": {"taints": [taint]}});
        pair.compare(format_args!("the time {time}"), |client| {
            let reply = client.post("/api/v1/nodes?dryRun=All", &node);
            [format!("{} {}", reply.code, reply.body.at("spec.taints")[0]["timeAdded"])].into()
        });
    }
}

pub(super) fn compare_formats(pair: &mut Pair) {
    let (formats, mut fields) = (read(FORMATS), Value::object());
    for format in formats.entries().keys() {
        fields.set(format, value!({"type": "array", "items": {"type": "string", "format": format}}));
    }
    let path = pair.define("Form", &version(fields)) + "?dryRun=All";
    for (format, samples) in formats.entries().iter() {
        let samples: Vec<_> = samples.strs().collect();
        let mut texts: Vec<Value> = samples.iter().chain(&[""]).map(|text| Value::from(*text)).collect();
        for _ in 0..pair.rounds.min(900) {
            texts.push(misspell(pair, &samples, "0019afgTXZé -.:/@%=+#,\"()<[]\\_\n\t").into());
        }
        let form = object("Form", value!({(format): texts}));
        pair.compare(format, |client| verdict(client.post(&path, &form)));
    }
}

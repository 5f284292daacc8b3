//! A [`Snapshot`] as gzipped JSON lines: the push format, and the stored form of the newest scan.
//!
//! The first line states the version and the header, and the last the number of lines between.
//! A template has a line of its own before the first pod or controller that names it by number.
//! Neither side ever holds more than one line of text.
//!
//! A reader passes over a field that it does not know, but refuses a kind of line. So a scanner first leaves out the
//! kinds that its server does not take, with [`Snapshot::keep_inputs`].

use std::{
    collections::HashMap,
    io::{self, BufRead, BufReader, BufWriter, Read, Write},
    sync::Arc,
};

use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use serde::{Deserialize, Serialize};

use crate::model::{history::UsageRecord, *};

pub const VERSION: u32 = 1;
/// The API server stores no object above 1.5 MiB.
const MAX_LINE_BYTES: u64 = 16 << 20;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the snapshot is larger than the limit of {0} once decompressed")]
    TooLarge(Bytes),
    #[error("the snapshot has format version {0}, and this podledger reads up to {VERSION}: upgrade it")]
    NewerVersion(u32),
    #[error("line {line} of the snapshot is not valid: {cause}")]
    Malformed { line: u64, cause: String },
    #[error("the snapshot is cut short")]
    CutShort,
    #[error("cannot read the snapshot: {0}")]
    Io(#[from] io::Error),
}

#[derive(Serialize, Deserialize)]
struct Opening<H> {
    podledger: u32,
    header: H,
}

/// Declares a line twice over: borrowed for writing, and owned for reading.
macro_rules! lines {
    ($($variant:ident($type:ty) in $list:ident),+) => {
        #[derive(Serialize)]
        #[serde(rename_all = "snake_case")]
        enum LineOut<'a> {
            Template(&'a PodTemplate),
            Pod(usize, &'a Pod),
            Controller(Option<usize>, &'a Controller),
            $($variant(&'a $type),)+
            End(u64),
        }

        #[derive(Clone, Deserialize)]
        #[serde(rename_all = "snake_case")]
        enum LineIn {
            Template(PodTemplate),
            Pod(usize, Pod),
            Controller(Option<usize>, Controller),
            $($variant($type),)+
            End(u64),
        }

        fn plain_lines(snapshot: &Snapshot) -> impl Iterator<Item = LineOut<'_>> {
            std::iter::empty()$(.chain(snapshot.$list.iter().map(LineOut::$variant)))+
        }

        fn add_plain_line(snapshot: &mut Snapshot, line: LineIn) {
            match line {
                $(LineIn::$variant(object) => snapshot.$list.push(object),)+
                LineIn::Template(_) | LineIn::Pod(..) | LineIn::Controller(..) | LineIn::End(_) => {}
            }
        }
    };
}

lines! {
    Node(Node) in nodes,
    NodePool(NodePool) in node_pools,
    Namespace(Namespace) in namespaces,
    PriorityClass(PriorityClass) in priority_classes,
    Event(Event) in events,
    Hpa(Hpa) in hpas,
    Vpa(Vpa) in vpas,
    LimitRange(LimitRange) in limit_ranges,
    Volume(PersistentVolume) in volumes,
    Claim(VolumeClaim) in claims,
    StorageClass(StorageClass) in storage_classes,
    RuntimeClass(RuntimeClass) in runtime_classes,
    Budget(DisruptionBudget) in budgets,
    Quota(ResourceQuota) in quotas,
    ScaledObject(ScaledObject) in scaled_objects,
    Usage(PodUsage) in usage,
    History(UsageRecord) in history
}

pub fn write(snapshot: &Snapshot, to: impl Write) -> io::Result<()> {
    write_lines(snapshot, to, |_| true)
}

/// Leaves out usage, which is stored in its own tables.
pub fn write_state(snapshot: &Snapshot, to: impl Write) -> io::Result<()> {
    write_lines(snapshot, to, |line| !matches!(line, LineOut::Usage(_) | LineOut::History(_)))
}

fn write_lines(snapshot: &Snapshot, to: impl Write, wanted: fn(&LineOut) -> bool) -> io::Result<()> {
    let out = BufWriter::with_capacity(64 << 10, GzEncoder::new(to, Compression::fast()));
    let mut writer = Writer { out, lines: 0, templates: 0, numbers: HashMap::new() };
    writer.line(&Opening { podledger: VERSION, header: &snapshot.header })?;
    for controller in &snapshot.controllers {
        let template = controller.template.as_ref().map(|template| writer.template(template)).transpose()?;
        writer.line(&LineOut::Controller(template, controller))?;
    }
    for pod in &snapshot.pods {
        let template = if pod.is_compact() {
            writer.new_template(&pod.whole_template())?
        } else {
            writer.template(&pod.template)?
        };
        writer.line(&LineOut::Pod(template, pod))?;
    }
    plain_lines(snapshot).filter(wanted).try_for_each(|line| writer.line(&line))?;
    writer.line(&LineOut::End(writer.lines - 1))?;
    writer.out.into_inner().map_err(io::IntoInnerError::into_error)?.finish()?.flush()
}

struct Writer<W> {
    out: W,
    lines: u64,
    templates: usize,
    numbers: HashMap<*const PodTemplate, usize>,
}

impl<W: Write> Writer<W> {
    fn line(&mut self, value: &impl Serialize) -> io::Result<()> {
        self.lines += 1;
        serde_json::to_writer(&mut self.out, value)?;
        self.out.write_all(b"\n")
    }

    fn template(&mut self, template: &Arc<PodTemplate>) -> io::Result<usize> {
        if let Some(number) = self.numbers.get(&Arc::as_ptr(template)) {
            return Ok(*number);
        }
        self.numbers.insert(Arc::as_ptr(template), self.templates);
        self.new_template(template)
    }

    fn new_template(&mut self, template: &PodTemplate) -> io::Result<usize> {
        self.line(&LineOut::Template(template))?;
        self.templates += 1;
        Ok(self.templates - 1)
    }
}

/// Reads at most `limit` of decompressed text. The pods' workloads are left to be resolved.
pub fn read(from: impl Read, limit: Bytes) -> Result<Snapshot, Error> {
    read_lines(from, limit, None)
}

/// The same for an ingest: the pods of a StatefulSet share a template. See [`OwnParts`].
pub(crate) fn read_compact(from: impl Read, limit: Bytes) -> Result<Snapshot, Error> {
    read_lines(from, limit, Some(TemplatePool::default()))
}

/// Where a template that has been read is kept.
enum Kept {
    Whole(Arc<PodTemplate>),
    /// In the compact pod at this position.
    InPod(usize),
}

fn read_lines(from: impl Read, limit: Bytes, mut pool: Option<TemplatePool>) -> Result<Snapshot, Error> {
    let input = BufReader::with_capacity(64 << 10, GzDecoder::new(from));
    let mut reader = Reader { input, text: Vec::new(), line: 0, read: Bytes(0), limit };
    reader.advance()?;
    // The version is read alone first: a later one may shape its header differently.
    let version = reader.parse::<Opening<serde::de::IgnoredAny>>()?.podledger;
    if version > VERSION {
        return Err(Error::NewerVersion(version));
    }
    let mut snapshot = Snapshot { header: reader.parse::<Opening<Header>>()?.header, ..Snapshot::default() };
    let mut templates: Vec<Kept> = Vec::new();
    loop {
        reader.advance()?;
        let template = |number: usize| match templates.get(number) {
            Some(Kept::Whole(template)) => Ok(Arc::clone(template)),
            Some(Kept::InPod(position)) => Ok(snapshot.pods[*position].whole_template()),
            None => Err(reader.malformed("it names an unknown template")),
        };
        // A parsed list has room for four items, and most hold one. A copy has none to spare.
        match LineIn::clone(&reader.parse()?) {
            LineIn::Template(mut new) => {
                if let Some(Kept::Whole(previous)) = templates.last() {
                    new.share_with(previous);
                }
                templates.push(Kept::Whole(Arc::new(new)));
            }
            LineIn::Pod(number, pod) => {
                let mut pod = Pod { template: template(number)?, ..pod };
                // A template that a second pod names is shared already.
                let is_its_own = number + 1 == templates.len() && Arc::strong_count(&pod.template) == 2;
                if let Some(pool) = pool.as_mut().filter(|_| is_its_own && pod.can_be_compact()) {
                    pod.compact(PodTemplate::clone(&pod.template), pool);
                    templates[number] = Kept::InPod(snapshot.pods.len());
                } else if let Some(kept @ Kept::InPod(_)) = templates.get_mut(number) {
                    *kept = Kept::Whole(Arc::clone(&pod.template));
                }
                snapshot.pods.push(pod);
            }
            LineIn::Controller(number, controller) => {
                snapshot.controllers.push(Controller { template: number.map(template).transpose()?, ..controller });
            }
            LineIn::End(count) if count == reader.line - 2 => break,
            LineIn::End(_) => return Err(reader.malformed("lines are missing before it")),
            plain => add_plain_line(&mut snapshot, plain),
        }
    }
    // Only reading to the end checks the gzip checksum.
    match reader.input.fill_buf().map_err(read_error)?.is_empty() {
        true => Ok(snapshot),
        false => Err(reader.malformed("text follows the end")),
    }
}

struct Reader<R> {
    input: R,
    text: Vec<u8>,
    line: u64,
    read: Bytes,
    limit: Bytes,
}

impl<R: BufRead> Reader<R> {
    fn advance(&mut self) -> Result<(), Error> {
        self.text.clear();
        self.line += 1;
        let length = (&mut self.input).take(MAX_LINE_BYTES).read_until(b'\n', &mut self.text).map_err(read_error)?;
        self.read += Bytes(length as i64);
        match self.text.last() {
            _ if self.read > self.limit => Err(Error::TooLarge(self.limit)),
            Some(b'\n') => Ok(()),
            _ if length as u64 == MAX_LINE_BYTES => Err(Error::TooLarge(Bytes(MAX_LINE_BYTES as i64))),
            _ => Err(Error::CutShort),
        }
    }

    fn parse<T: serde::de::DeserializeOwned>(&self) -> Result<T, Error> {
        serde_json::from_slice(&self.text).map_err(|error| self.malformed(&error.to_string()))
    }

    fn malformed(&self, cause: &str) -> Error {
        Error::Malformed { line: self.line, cause: text::printable(cause).chars().take(200).collect() }
    }
}

fn read_error(error: io::Error) -> Error {
    if error.kind() == io::ErrorKind::UnexpectedEof { Error::CutShort } else { Error::Io(error) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{container, pod, spec};

    const AMPLE: Bytes = Bytes::mebibytes(1);

    fn sample() -> Snapshot {
        let first = Pod { workload: Arc::default(), ..pod("a", spec([container("app", Role::Regular, "cpu=1", "")])) };
        let second = Pod { name: "b".to_owned(), ..first.clone() };
        let controllers = vec![Controller { template: Some(Arc::default()), ..Controller::default() }];
        Snapshot { pods: vec![first, second], controllers, nodes: vec![Node::default()], ..Snapshot::default() }
    }

    fn encoded() -> Vec<u8> {
        let mut bytes = Vec::new();
        write(&sample(), &mut bytes).unwrap();
        bytes
    }

    fn gzipped(text: &str) -> Vec<u8> {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(text.as_bytes()).unwrap();
        encoder.finish().unwrap()
    }

    #[test]
    fn a_snapshot_comes_back_whole_with_its_templates_shared() {
        let snapshot = read(encoded().as_slice(), AMPLE).unwrap();
        assert_eq!(snapshot, sample());
        assert!(Arc::ptr_eq(&snapshot.pods[0].template, &snapshot.pods[1].template));
    }

    #[test]
    fn compact_pods_share_a_template_and_are_written_whole() {
        let member = |name: &str, index: &str| {
            let mut member = Pod { workload: Arc::default(), node: Some("a1".to_owned()), ..pod(name, spec([])) };
            member.owner = Some(Owner { kind: kind::STATEFUL_SET.to_owned(), name: "db".to_owned(), group: "".into() });
            let template = Arc::make_mut(&mut member.template);
            template.labels =
                IDENTITY_LABELS.map(str::to_owned).into_iter().zip([name, index].map(str::to_owned)).collect();
            template.spec.volume_claims = vec![format!("data-{name}")];
            member
        };
        let mut pods = vec![member("db-0", "0"), member("db-1", "1"), member("db-2", "odd")];
        pods.push(Pod { name: "twin".to_owned(), ..pods[0].clone() });
        let (whole, mut bytes, mut again) = (Snapshot { pods, ..Snapshot::default() }, Vec::new(), Vec::new());
        write(&whole, &mut bytes).unwrap();
        let compact = read_compact(bytes.as_slice(), AMPLE).unwrap();
        assert!(Arc::ptr_eq(&compact.pods[0].template, &compact.pods[1].template));
        assert_eq!(compact.pods[1].volume_claims(), ["data-db-1"]);
        write(&compact, &mut again).unwrap();
        assert_eq!(read(again.as_slice(), AMPLE).unwrap(), whole);
    }

    #[test]
    fn every_shortened_snapshot_is_refused() {
        let bytes = encoded();
        assert!((0..bytes.len()).all(|length| read(&bytes[..length], AMPLE).is_err()));
    }

    #[test]
    fn each_refusal_names_its_cause() {
        let refusal = |text: &str| read(gzipped(text).as_slice(), AMPLE).unwrap_err().to_string();
        let opening = "{\"podledger\":1,\"header\":{}}\n";
        assert!(refusal("{\"podledger\":2,\"header\":7}\n").contains("version 2"));
        assert!(refusal(&format!("{opening}{{\"pod\":[0,{{}}]}}\n")).contains("unknown template"));
        assert!(refusal(&format!("{opening}{{\"end\":3}}\n")).contains("missing"));
        assert!(refusal(opening).contains("cut short"));
        assert!(matches!(read(encoded().as_slice(), Bytes(100)), Err(Error::TooLarge(_))));
    }
}

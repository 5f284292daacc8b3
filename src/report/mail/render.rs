//! From the database to a mail's subject, text, HTML and attachment.

use askama::Template;

use super::{
    attachment::FindingsFile,
    cluster::{LISTED, Week},
    parts::View,
    styles,
    view::{Builder, Room},
    weekly::WeeklyMail,
    wording,
};
use crate::{
    config::{Config, schedule::Zone},
    model::{Time, text},
    report::{Reader, filters, request},
    store::{self, Db, clusters::ChoiceError},
};

/// Gmail clips at about 100 KB, and transfer encoding adds up to a third.
const MAX_HTML_BYTES: usize = 72_000;
/// Tried in turn. The last holds so little of the clusters' text that it always fits.
const ROOMS: [Room; 3] =
    [Room { rows: LISTED, characters: 720 }, Room { rows: 3, characters: 320 }, Room { rows: 1, characters: 96 }];

/// What a mail says, whoever it goes to.
#[derive(Clone, Debug)]
pub struct Content {
    pub subject: String,
    pub text: String,
    pub html: String,
    pub attachment: Option<Attachment>,
}

#[derive(Clone, Debug)]
pub struct Attachment {
    pub file_name: String,
    pub csv: Vec<u8>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Store(#[from] store::Error),
    #[error(transparent)]
    Empty(#[from] ChoiceError),
    #[error(transparent)]
    Request(#[from] request::Error),
    #[error("cannot render the mail: {0}")]
    Template(#[from] askama::Error),
    #[doc(hidden)]
    #[error("cannot inline the mail's styles: {0}")]
    Styles(String),
}

#[derive(Template)]
#[template(path = "mail/mail.html")]
struct HtmlPart<'a> {
    view: &'a View,
}

#[derive(Template)]
#[template(path = "mail/mail.txt")]
struct TextPart<'a> {
    view: &'a View,
}

/// Which mail is wanted.
#[derive(Clone, Copy)]
pub struct Issue<'a> {
    pub config: &'a Config,
    pub team: Option<&'a str>,
    /// What links start with.
    pub site: Option<&'a str>,
}

impl<'a> Issue<'a> {
    pub fn new(config: &'a Config, team: Option<&'a str>) -> Self {
        Self { config, team, site: config.public_url.as_deref() }
    }

    /// The time of the newest scan, at which a preview ends. Unlike a sent mail, it refuses an unknown team.
    pub async fn preview_end(self, db: &mut Db) -> Result<Time, Error> {
        self.newest_scan(&mut Reader::unrestricted(db)).await
    }

    /// The mail about the seven days up to `until`.
    pub async fn render(self, db: &mut Db, until: Time) -> Result<Content, Error> {
        let mail = self.read(&mut Reader::unrestricted(db), until).await?;
        let file = FindingsFile::load(db, &mail).await?;
        let content = self.write(&mail, file.rows)?;
        let file_name = format!("findings-{}.csv", self.zone().format(until, "%Y-%m-%d"));
        Ok(Content { attachment: (file.rows > 0).then_some(Attachment { file_name, csv: file.csv }), ..content })
    }

    /// The same without the attachment, which takes the longest.
    pub async fn render_body(self, db: &mut Db, until: Time) -> Result<Content, Error> {
        self.body(&mut Reader::unrestricted(db), until).await
    }

    /// The body of the mail that ends with the newest scan, as far as this reader may see it.
    pub(crate) async fn preview(self, reader: &mut Reader<'_>) -> Result<Content, Error> {
        let until = self.newest_scan(reader).await?;
        self.body(reader, until).await
    }

    async fn newest_scan(self, reader: &mut Reader<'_>) -> Result<Time, Error> {
        let clusters = reader.mail_clusters(self.config).await?;
        let scanned = clusters.iter().filter_map(|cluster| cluster.scanned_at).max();
        let newest = scanned.or(clusters.iter().map(|cluster| cluster.heard_at).max()).ok_or(ChoiceError::Empty)?;
        if let Some(team) = self.team {
            request::known("team", team, &reader.mail_teams(self.config).await?)?;
        }
        Ok(newest)
    }

    async fn body(self, reader: &mut Reader<'_>, until: Time) -> Result<Content, Error> {
        let mail = self.read(reader, until).await?;
        self.write(&mail, mail.sum(|week| week.open.total()))
    }

    async fn read(self, reader: &mut Reader<'_>, until: Time) -> store::Result<WeeklyMail> {
        let zone = self.zone();
        let week = Week { before: zone.days_before(until, 14), since: zone.days_before(until, 7), until };
        WeeklyMail::read(reader, self.config, self.team, week).await
    }

    fn zone(self) -> Zone {
        self.config.mail.as_ref().map(|mail| mail.time_zone.clone()).unwrap_or_default()
    }

    fn write(self, mail: &WeeklyMail, attached: i64) -> Result<Content, Error> {
        let zone = &self.zone();
        let view = |room| Builder { mail, zone, site: self.site, attached, room }.build();
        let mut html = String::new();
        for room in ROOMS {
            html = styles::inline(&HtmlPart { view: &view(room) }.render()?);
            if html.len() <= MAX_HTML_BYTES {
                break;
            }
        }
        let text = TextPart { view: &view(ROOMS[0]) }.render()?;
        Ok(Content {
            subject: text::printable(&wording::subject(mail, zone)).into_owned(),
            text,
            html,
            attachment: None,
        })
    }
}

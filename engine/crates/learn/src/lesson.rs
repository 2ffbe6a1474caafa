//! Turns the values that a user has given into a whole config for `builtin:select`.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use scrape_core::page::Page;
use scrape_core::text::clip;
use scrape_dom::NodeId;
use scrape_sandbox::Sandbox;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use url::Url;

use crate::candidates::Example;
use crate::document::{Document, Scope};
use crate::field::{self, Choice};
use crate::rule::Rule;
use crate::select::Select;
use crate::value::{Format, ValueType, fold};
use crate::{links, locate, rows, typed};

/// How many places of each value are considered when its row is looked for.
const MAX_ROW_PLACES: usize = 30;
/// How many levels above one of its values a row's other values are looked for.
const MAX_ROW_LEVELS: usize = 6;
/// How many other rows a field's rules are tried on.
const MAX_OTHER_ROWS: usize = 40;
/// How many rows are checked for being items.
const MAX_CHECKED_ROWS: usize = 200;
/// The width to which a value is clipped in a message.
const MAX_SHOWN_WIDTH: usize = 80;
/// A text on the page is suggested in place of a missing value if it is at least this similar.
const MIN_SUGGESTED_SIMILARITY: f64 = 0.6;

/// One value that a user has given. Several for one field and page make the field a list.
#[derive(Clone, Deserialize)]
pub struct Given {
    /// The field's name.
    pub field: String,
    /// The value as it was typed. An empty one says that the page has none.
    pub text: String,
    /// The position of its page among the lesson's pages.
    pub page: usize,
    /// The [number](NodeId::number) of the element that the user has clicked, if any.
    pub element: Option<u32>,
}

/// What to learn from.
pub struct Lesson<'a> {
    /// Pages of one kind. The first has a value for every field.
    pub pages: &'a [Arc<Page>],
    /// The values on them.
    pub given: &'a [Given],
    /// Whether each page's values are one row of many.
    pub has_rows: bool,
    /// The URL of the page that follows the first, if a selector for the link to it is wanted.
    pub next_page: Option<Url>,
}

/// What has been learnt.
pub struct Learnt {
    /// The plugin's config, with `fields` and perhaps `each` and `next`.
    pub config: Value,
    /// The reasons to think that a field may be wrong on other pages.
    pub doubts: Vec<Doubt>,
}

/// A reason to think that a field may be wrong on other pages.
#[derive(Serialize)]
pub struct Doubt {
    /// The field's name.
    pub field: String,
    /// A clause that gives the reason.
    pub reason: String,
    /// The position of the page whose value would settle it, if there is one.
    pub page: Option<usize>,
}

/// A page or a row, with the position of its page in the lesson.
#[derive(Clone, Copy)]
struct Sample<'a> {
    scope: Scope<'a>,
    page: usize,
    /// Whether the values that were given for the page are here.
    has_given_values: bool,
}

impl Lesson<'_> {
    /// Finds the selectors. It fails, and names the value, if one is not on its page.
    pub fn learn(&self, sandbox: &Sandbox) -> Result<Learnt> {
        let documents = self.pages.iter().map(Document::new).collect::<Result<Vec<_>>>()?;
        ensure!(self.given.iter().all(|given| given.page < documents.len()), "a value is given for a missing page");
        let mut config = json!({});
        let samples = if self.has_rows {
            let (each, samples) = self.find_rows(&documents)?;
            config["each"] = each.into();
            samples
        } else {
            let whole = |(page, document)| Sample { scope: Document::whole(document), page, has_given_values: true };
            documents.iter().enumerate().map(whole).collect()
        };
        if let Some(url) = &self.next_page
            && let Some(best) = links::next_choices(documents[0].whole(), &url.as_str().into()).first()
        {
            config["next"] = best.rule.query.text().into();
        }

        let mut fields = Map::new();
        let mut doubts = Vec::new();
        let mut rules = Vec::new();
        for name in self.field_names() {
            let (choice, others) = self.learn_field(name, &samples, config.get("each"), sandbox)?;
            doubts.extend(doubt_about(name, &choice, &others));
            fields.insert(name.to_owned(), choice.config);
            rules.push(choice.rule);
        }
        doubts.extend(doubt_about_rows(&rules, &samples));
        config["fields"] = fields.into();
        Ok(Learnt { config, doubts })
    }

    fn field_names(&self) -> Vec<&str> {
        let mut names = Vec::new();
        for given in self.given {
            if !names.contains(&given.field.as_str()) {
                names.push(&given.field);
            }
        }
        names
    }

    /// Returns the texts that are given for a field on a page, or `None` if nothing is said about that.
    fn texts(&self, name: &str, page: usize) -> Option<Vec<&str>> {
        let given = self.given.iter().filter(|given| given.field == name && given.page == page);
        let texts: Vec<&str> = given.map(|given| given.text.trim()).collect();
        (!texts.is_empty()).then(|| texts.into_iter().filter(|text| !text.is_empty()).collect())
    }

    /// Returns the first element that has been clicked for a field on a page.
    fn clicked_element(&self, name: &str, document: &Document) -> Option<NodeId> {
        let is_on_page = |given: &&Given| given.field == name && Arc::ptr_eq(&self.pages[given.page], document.page);
        self.given.iter().filter(is_on_page).find_map(|given| document.dom.element_by_number(given.element?))
    }

    /// Returns the selector for `each`, and the rows of all the pages. The first is the first page's example.
    fn find_rows<'a>(&self, documents: &'a [Document<'a>]) -> Result<(String, Vec<Sample<'a>>)> {
        let choices = rows::choices(&documents[0], &self.places_on(&documents[0], 0)?);
        let has_rows_everywhere = |choice: &&rows::RowChoice| {
            documents[1..].iter().all(|document| !choice.query.elements(document.whole()).is_empty())
        };
        let Some(best) = choices.iter().take(10).find(has_rows_everywhere).or(choices.first()) else {
            bail!("the values are on the page, but not in one of several rows that are alike; try without --rows");
        };

        let mut samples = Vec::new();
        for (page, document) in documents.iter().enumerate() {
            let rows = best.query.elements(document.whole());
            let places = self.places_on(document, page)?;
            let count_values =
                |row: &NodeId| places.iter().filter(|it| it.iter().any(|&e| document.contains(*row, e))).count();
            let fullest = rows.iter().copied().rev().max_by_key(count_values).filter(|row| count_values(row) > 0);
            let example_row = if page == 0 { Some(best.row) } else { fullest };
            let sample_of = |row| Sample {
                scope: Scope { document, row: Some(row) },
                page,
                has_given_values: Some(row) == example_row,
            };
            samples.extend(rows.into_iter().map(sample_of));
        }
        samples.sort_by_key(|sample| !sample.has_given_values);
        Ok((best.query.text().to_owned(), samples))
    }

    /// Returns, for each value that is given for a page, the elements that show it.
    fn places_on(&self, document: &Document, page: usize) -> Result<Vec<Vec<NodeId>>> {
        let given: Vec<&Given> = self.given.iter().filter(|it| it.page == page && !it.text.trim().is_empty()).collect();
        let mut places = Vec::new();
        for given in &given {
            let found = places_in(document.whole(), given);
            ensure!(!found.is_empty(), not_found(&given.field, &given.text, document));
            places.push(found);
        }

        // A value such as "In stock" has too many places to list, so it is also looked for around the rarest value.
        let rarest = places.iter().min_by_key(|found| found.len()).cloned().unwrap_or_default();
        for (given, found) in given.iter().zip(&mut places).filter(|(_, found)| found.len() == MAX_ROW_PLACES) {
            for &start in &rarest {
                let around = document.self_and_ancestors(start).take(MAX_ROW_LEVELS);
                let mut nearby = around.map(|outer| places_in(Scope { document, row: Some(outer) }, given));
                found.extend(nearby.find(|nearby| !nearby.is_empty()).unwrap_or_default());
            }
        }
        Ok(places)
    }

    /// Returns the best rule for a field that the plugin confirms, and the samples that had no value given.
    fn learn_field<'a>(
        &self,
        name: &str,
        samples: &[Sample<'a>],
        each: Option<&Value>,
        sandbox: &Sandbox,
    ) -> Result<(Choice, Vec<Sample<'a>>)> {
        let mut typed_examples = Vec::new();
        let mut others = Vec::new();
        for sample in samples {
            match self.texts(name, sample.page).filter(|_| sample.has_given_values) {
                Some(texts) => typed_examples.push((sample.scope, texts)),
                None => others.push(*sample),
            }
        }
        typed_examples.sort_by_key(|(_, texts)| texts.is_empty());
        let all_texts: Vec<&str> = typed_examples.iter().flat_map(|(_, texts)| texts.iter().copied()).collect();
        ensure!(!all_texts.is_empty(), "the field `{name}` has no value; give the text that the page shows");
        let stride = others.len().div_ceil(MAX_OTHER_ROWS).max(1);
        let others: Vec<Sample> = others.into_iter().step_by(stride).collect();
        let other_scopes: Vec<Scope> = others.iter().map(|sample| sample.scope).collect();

        let is_list = typed_examples.iter().any(|(_, texts)| texts.len() > 1);
        let formats = typed::formats(name, &all_texts, typed_examples[0].0, is_list);
        for format in &formats {
            let example_of = |(scope, texts): &(Scope<'a>, Vec<&str>)| Example {
                scope: *scope,
                values: texts.iter().map(|text| typed::value_of(text, format)).collect(),
                pointed_at: self.clicked_element(name, scope.document),
            };
            let examples: Vec<Example> = typed_examples.iter().map(example_of).collect();
            for choice in field::choices(name, &examples, &other_scopes, format) {
                if spoils_codes(&choice, &examples[0], all_texts[0], &other_scopes) {
                    break;
                }
                let choice = field::as_list_if_repeated(choice, &examples, &other_scopes);
                if is_confirmed(&choice, &examples, each, sandbox)? {
                    return Ok((choice, others));
                }
            }
        }
        bail!(why_not_learnt(name, &typed_examples, &formats))
    }
}

/// Returns the first few elements in a scope that show a given value.
fn places_in(scope: Scope, given: &Given) -> Vec<NodeId> {
    if let Some(clicked) = given.element.and_then(|number| scope.document.dom.element_by_number(number)) {
        return vec![clicked];
    }
    let formats = typed::formats(&given.field, &[&given.text], scope, false);
    let find = |format: &Format| locate::find(scope, &typed::value_of(&given.text, format), format, MAX_ROW_PLACES);
    let found = formats.iter().map(find).find(|found| !found.is_empty()).unwrap_or_default();
    found.iter().map(|place| place.elements[0]).collect()
}

/// Returns whether a rule reads a number where the example is bare digits and another page has a code such as `A4`.
fn spoils_codes(choice: &Choice, example: &Example, typed_text: &str, others: &[Scope]) -> bool {
    if choice.rule.format.value_type != ValueType::Number {
        return false;
    }
    let mut as_text = choice.rule.clone();
    as_text.format.value_type = ValueType::Text;
    let mut other_values = others.iter().flat_map(|&scope| as_text.read(scope).values);
    as_text.read(example.scope).values.first().is_some_and(|text| text == typed_text)
        && other_values.any(|value| value.as_str().is_some_and(typed::is_code))
}

/// Returns whether the plugin itself reads each example's values with this choice.
fn is_confirmed(choice: &Choice, examples: &[Example], each: Option<&Value>, sandbox: &Sandbox) -> Result<bool> {
    let select = Select::for_every_row(each, Map::from_iter([("value".to_owned(), choice.config.clone())]), sandbox)?;
    let format = &choice.rule.format;
    for example in examples {
        let is_right = |record: &Map<String, Value>| {
            format.count_found(&example.values, &format.values_in(&record["value"])) == example.values.len()
        };
        if !select.records(example.scope.document.page).is_ok_and(|records| records.iter().any(is_right)) {
            return Ok(false);
        }
    }
    Ok(true)
}

fn doubt_about(name: &str, choice: &Choice, others: &[Sample]) -> Option<Doubt> {
    let doubt = |reason: String, page: Option<usize>| Some(Doubt { field: name.to_owned(), reason, page });
    if let Some(dispute) = &choice.dispute {
        let reason =
            format!("it reads {} where the value could also be {}", shown(&dispute.chosen), shown(&dispute.rival));
        return doubt(reason, Some(others[dispute.scope].page));
    }
    if others.is_empty() && choice.is_positional {
        return doubt("it goes by position, and there was no other page to try that on".to_owned(), None);
    }

    let empty: Vec<&Sample> = others.iter().filter(|sample| choice.rule.read(sample.scope).values.is_empty()).collect();
    if 2 * empty.len() > others.len() && choice.config.as_array().is_none() {
        let noun = if empty[0].scope.row.is_some() { "rows" } else { "pages" };
        return doubt(
            format!("it finds nothing in {} of {} other {noun}", empty.len(), others.len()),
            Some(empty[0].page),
        );
    }
    None
}

/// Notices the rows that lack half of the fields or more, as a heading or an advertisement does.
fn doubt_about_rows(rules: &[Rule], samples: &[Sample]) -> Option<Doubt> {
    let is_sparse = |sample: &&Sample| {
        let empty_count = rules.iter().filter(|rule| rule.read(sample.scope).values.is_empty()).count();
        sample.scope.row.is_some() && rules.len() > 1 && 2 * empty_count >= rules.len()
    };
    let checked = &samples[..samples.len().min(MAX_CHECKED_ROWS)];
    let sparse: Vec<&Sample> = checked.iter().filter(is_sparse).collect();
    let Scope { document, row } = sparse.first()?.scope;
    let example = shown(&[document.dom.text(row?).into()]);
    let reason =
        format!("{} of {} rows lack values and may not be items, such as {example}", sparse.len(), checked.len());
    Some(Doubt { field: "each".to_owned(), reason, page: None })
}

fn shown(values: &[Value]) -> String {
    match values {
        [] => "nothing".to_owned(),
        [single] => clip(&single.to_string(), MAX_SHOWN_WIDTH),
        several => format!("{} values", several.len()),
    }
}

fn why_not_learnt(name: &str, examples: &[(Scope, Vec<&str>)], formats: &[Format]) -> String {
    for (scope, texts) in examples {
        let whole_page = scope.document.whole();
        for text in texts {
            let is_found =
                |format: &Format| !locate::find(whole_page, &typed::value_of(text, format), format, 1).is_empty();
            if !formats.iter().any(is_found) {
                return not_found(name, text, scope.document);
            }
        }
    }
    format!(
        "the values of `{name}` are there, but no selector reads just them; give fewer, or make them separate fields"
    )
}

/// Says that a value is not on a page, with the likeliest reason.
fn not_found(name: &str, text: &str, document: &Document) -> String {
    let message = format!("the value of `{name}`, {}, is not on the page", shown(&[text.into()]));
    let folded = fold(text);
    let is_comparable = |node: &usize| document.folded_node(*node).len().abs_diff(folded.len()) <= folded.len() / 2;
    let similarity_of = |node: usize| (node, strsim::sorensen_dice(&folded, document.folded_node(node)));
    let nearest = (0..document.texts.len()).filter(is_comparable).map(similarity_of).max_by(|a, b| a.1.total_cmp(&b.1));
    match nearest {
        Some((node, similarity)) if similarity >= MIN_SUGGESTED_SIMILARITY => {
            format!("{message}; the nearest text is {}", shown(&[document.texts[node].text.as_str().into()]))
        }
        _ if document.page.needs_rendering() => format!("{message}, which its scripts fill in; add --render"),
        _ => format!("{message}; copy it as the page shows it, or add --render if a script puts it there"),
    }
}

//! Reads a page's links. A link is an annotation: an area of the page that is not tied to the text under it.

use std::rc::Rc;

use hayro_font::kurbo::{Affine, Point, Rect};
use hayro_syntax::object::{self, Array, Dict};
use hayro_syntax::page::Page;

use crate::blocks::link::{self, MAX_URL_BYTES};

/// The most areas that are read from one page. Each glyph is compared with them all.
const MAX_AREAS: usize = 1000;

/// The areas of one page that link to a URL.
#[derive(Default)]
pub struct Links(Vec<(Rect, Rc<str>)>);

impl Links {
    /// Returns the URL that a point on the page links to.
    pub fn at(&self, point: Point) -> Option<&Rc<str>> {
        self.0.iter().find(|(area, _)| area.contains(point)).map(|(_, url)| url)
    }
}

/// Returns the links on a page of the file at `base_url`, in coordinates where `y` grows downwards.
pub fn read(page: &Page, base_url: &str) -> Links {
    let Some(annotations) = page.raw().get::<Array>("Annots") else { return Links::default() };
    let transform = Affine::new(page.initial_transform(true).as_coeffs());
    let mut links = Vec::new();
    for annotation in annotations.filter_iter::<Dict>() {
        let Some(url) = url_of(&annotation, base_url) else { continue };
        for area in areas_of(&annotation) {
            if links.len() == MAX_AREAS {
                return Links(links);
            }
            links.push((transform.transform_rect_bbox(area), Rc::clone(&url)));
        }
    }
    Links(links)
}

fn url_of(annotation: &Dict, base_url: &str) -> Option<Rc<str>> {
    let action = annotation.get::<Dict>("A")?;
    let target = action.get::<object::String>("URI").filter(|target| target.as_bytes().len() <= MAX_URL_BYTES)?;
    link::resolve(&String::from_utf8_lossy(target.as_bytes()), base_url)
}

/// Returns the corners that a link gives for each of its lines, or else the rectangle around it all.
fn areas_of(annotation: &Dict) -> Vec<Rect> {
    let numbers = |key| annotation.get::<Array>(key).map_or(Vec::new(), |array| array.iter::<f64>().collect());
    let corners = numbers("QuadPoints");
    let mut areas: Vec<Rect> = corners.as_chunks::<8>().0.iter().filter_map(|quad| bounding_box(quad)).collect();
    if areas.is_empty() {
        areas.extend(bounding_box(&numbers("Rect")));
    }
    areas
}

/// Returns the rectangle around some points, each of which is two numbers.
fn bounding_box(coordinates: &[f64]) -> Option<Rect> {
    let points = coordinates.as_chunks().0.iter().map(|&[x, y]| Rect::new(x, y, x, y));
    points.reduce(|bounds, point| bounds.union(point))
}

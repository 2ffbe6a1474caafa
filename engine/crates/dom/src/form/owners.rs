//! Finds a page's form controls, and the form that each belongs to.

use std::collections::{HashMap, HashSet};

use crate::{Dom, NodeId};

/// An input, a button, a select or a text area.
#[derive(Clone, Copy)]
pub struct OwnedControl {
    /// The control's element.
    pub id: NodeId,
    /// Whether the control, or a `fieldset` around it, is disabled.
    pub is_disabled: bool,
}

/// All the controls of a page, in document order.
pub struct Controls {
    all: Vec<OwnedControl>,
    /// The controls of each form, by the number of its element.
    by_form: HashMap<u32, Vec<OwnedControl>>,
}

/// What an element passes on to those inside it.
#[derive(Clone, Copy)]
struct Ancestor {
    id: NodeId,
    nearest_form: Option<NodeId>,
    is_in_datalist: bool,
    /// Whether the element is inside a disabled `fieldset`.
    is_in_disabled: bool,
    /// Whether the element is itself a disabled `fieldset`.
    disables_children: bool,
    has_seen_legend: bool,
}

impl Controls {
    /// Finds the controls in one pass over the page.
    pub fn new(dom: &Dom) -> Self {
        let mut elements_by_id = HashMap::new();
        for element in dom.elements(None) {
            if let Some(id) = dom.attribute(element, "id") {
                elements_by_id.entry(id).or_insert(element);
            }
        }

        let mut controls = Self { all: Vec::new(), by_form: HashMap::new() };
        let mut ancestors: Vec<Ancestor> = Vec::new();
        for id in dom.elements(None) {
            while ancestors.pop_if(|ancestor| Some(ancestor.id) != dom.parent(id)).is_some() {}
            let element = Ancestor::new(dom, id, ancestors.last_mut());
            ancestors.push(element);

            if matches!(dom.tag(id), "input" | "button" | "select" | "textarea") && !element.is_in_datalist {
                let owner = match dom.attribute(id, "form") {
                    Some(form_id) => elements_by_id.get(form_id).copied(),
                    None => dom.form_in_source(id).or(element.nearest_form),
                };
                let is_disabled = element.is_in_disabled || dom.attribute(id, "disabled").is_some();
                let control = OwnedControl { id, is_disabled };
                controls.all.push(control);
                if let Some(owner) = owner {
                    controls.by_form.entry(owner.number()).or_default().push(control);
                }
            }
        }
        controls
    }

    /// Returns the controls that belong to `element` if it is a form, and otherwise those inside it.
    pub(super) fn of(&self, dom: &Dom, element: NodeId) -> Vec<OwnedControl> {
        if dom.tag(element) == "form" {
            return self.by_form.get(&element.number()).cloned().unwrap_or_default();
        }
        let inside: HashSet<u32> = dom.elements(Some(element)).map(NodeId::number).collect();
        self.all.iter().copied().filter(|control| inside.contains(&control.id.number())).collect()
    }
}

impl Ancestor {
    fn new(dom: &Dom, id: NodeId, parent: Option<&mut Self>) -> Self {
        let tag = dom.tag(id);
        let mut element = Self {
            id,
            nearest_form: (tag == "form").then_some(id),
            is_in_datalist: tag == "datalist",
            is_in_disabled: false,
            disables_children: tag == "fieldset" && dom.attribute(id, "disabled").is_some(),
            has_seen_legend: false,
        };
        let Some(parent) = parent else { return element };

        // A disabled `fieldset` does not disable its first `legend`.
        let is_first_legend = tag == "legend" && !parent.has_seen_legend;
        parent.has_seen_legend |= is_first_legend;
        element.is_in_disabled = parent.is_in_disabled || (parent.disables_children && !is_first_legend);
        element.is_in_datalist |= parent.is_in_datalist;
        element.nearest_form = element.nearest_form.or(parent.nearest_form);
        element
    }
}

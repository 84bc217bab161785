//! The clean windows of a recording of any length, one after another or only a few.

use chorus_core::Result;

use super::{FrontEnd, Window};
use crate::Signal;

impl FrontEnd {
    /// Hands `sink` each distinct window with its features, in time order, and holds none of them.
    pub fn each_window(
        &self,
        signal: &Signal,
        mut sink: impl FnMut(Window, &[f32]) -> Result<()>,
    ) -> Result<()> {
        self.each_section(signal, |section| {
            self.sweep(section, true, &[], |_, window, features| sink(window, features))
        })
    }

    /// The features of the windows that `choose` picks from the list of distinct ones. It gives
    /// their indices in rising order, and may repeat one.
    pub fn chosen_features(
        &self,
        signal: &Signal,
        choose: impl FnOnce(&[Window]) -> Vec<usize>,
    ) -> Result<Vec<Vec<f32>>> {
        let (mut list, mut chosen_features) = (Vec::new(), Vec::new());
        if self.needs_whole(signal) {
            // Such windows are known only by working them out.
            self.each_window(signal, |window, _| {
                list.push(window);
                Ok(())
            })?;
            let (mut chosen, mut index) = (choose(&list).into_iter().peekable(), 0);
            self.each_window(signal, |_, features| {
                while chosen.next_if_eq(&index).is_some() {
                    chosen_features.push(features.to_vec());
                }
                index += 1;
                Ok(())
            })?;
            return Ok(chosen_features);
        }
        self.each_section(signal, |section| {
            list.extend_from_slice(self.windows(section).list());
            Ok(())
        })?;
        let (mut chosen, mut first) = (choose(&list).into_iter().peekable(), 0);
        self.each_section(signal, |section| {
            let mut windows = self.windows(section);
            let end = first + windows.list().len();
            while let Some(index) = chosen.next_if(|index| *index < end) {
                let mut features = vec![0.0; self.input_len()];
                windows.features(index - first, &mut features);
                chosen_features.push(features);
            }
            first = end;
            Ok(())
        })?;
        Ok(chosen_features)
    }

    /// A recording that is short, or that cannot be divided, is its own one section.
    fn each_section(
        &self,
        signal: &Signal,
        mut visit: impl FnMut(&Signal) -> Result<()>,
    ) -> Result<()> {
        if self.needs_whole(signal) || !signal.is_too_long_for(&[self]) {
            return visit(signal);
        }
        signal.sections(&[self], 1, 1)?.try_for_each(|section| visit(&section?))
    }
}

//! Matches requests for workers with threads. It is a plain state machine: the pool supplies the lock and the wake-ups.

use std::collections::VecDeque;

/// A request that some thread run `task` as the worker with index `worker`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Request<T> {
    pub(crate) task: T,
    pub(crate) worker: usize,
    /// The lowest index of a thread that may take the request. It is 1 while a caller substitutes for thread 0.
    pub(crate) min_thread: usize,
}

#[derive(Debug)]
enum Activity<T> {
    Idle,
    Serving(Request<T>),
    /// Looking for rayon jobs, or running one.
    Polling,
}

#[derive(Debug)]
struct ThreadState<T> {
    activity: Activity<T>,
    /// The request that the thread takes next.
    offer: Option<Request<T>>,
}

/// The state of every thread, and the requests that no thread is available for.
#[derive(Debug)]
pub(crate) struct Dispatcher<T> {
    threads: Vec<ThreadState<T>>,
    backlog: VecDeque<Request<T>>,
    available_count: usize,
}

impl<T: Clone + PartialEq> Dispatcher<T> {
    pub(crate) fn new(thread_count: usize) -> Dispatcher<T> {
        let threads = (0..thread_count).map(|_| ThreadState { activity: Activity::Idle, offer: None }).collect();
        Dispatcher { threads, backlog: VecDeque::new(), available_count: thread_count }
    }

    /// Returns the number of threads that are idle and have no offer.
    pub(crate) fn count_available(&self) -> usize {
        self.available_count
    }

    pub(crate) fn is_available(&self, thread: usize) -> bool {
        matches!(self.threads[thread], ThreadState { activity: Activity::Idle, offer: None })
    }

    /// Offers `request` to a thread, which the caller must then wake, or else adds it to the backlog.
    ///
    /// The thread with the worker's own index is preferred, so that a worker stays on one CPU.
    pub(crate) fn submit_request(&mut self, request: Request<T>) -> Option<usize> {
        let own = &self.threads[request.worker];
        let is_leaving_task = own.offer.is_none() && matches!(&own.activity, Activity::Serving(old) if *old == request);
        let is_eligible = |&thread: &usize| thread >= request.min_thread && self.is_available(thread);
        let thread = match self.available_count {
            _ if is_leaving_task => Some(request.worker),
            0 => None,
            _ => (request.worker..self.threads.len()).chain(0..request.worker).find(is_eligible),
        };
        match thread {
            Some(thread) => self.update_thread(thread, |state| state.offer = Some(request)),
            None => self.backlog.push_back(request),
        }
        thread
    }

    /// Starts `thread` on its offer, if it has one.
    pub(crate) fn accept_offer(&mut self, thread: usize) -> Option<Request<T>> {
        let request = self.threads[thread].offer.take()?;
        self.threads[thread].activity = Activity::Serving(request.clone());
        Some(request)
    }

    /// Marks `thread` as busy with rayon jobs, if it is available.
    pub(crate) fn start_polling(&mut self, thread: usize) -> bool {
        let is_available = self.is_available(thread);
        if is_available {
            self.update_thread(thread, |state| state.activity = Activity::Polling);
        }
        is_available
    }

    /// Marks `thread` as idle. It must then check for an offer, which this may have taken from the backlog.
    pub(crate) fn release_thread(&mut self, thread: usize) {
        self.update_thread(thread, |state| state.activity = Activity::Idle);
        self.offer_from_backlog(thread);
    }

    /// Removes the oldest request in the backlog that satisfies `is_eligible`. Among nested calls it is the outermost.
    pub(crate) fn take_from_backlog(&mut self, is_eligible: impl Fn(&Request<T>) -> bool) -> Option<Request<T>> {
        self.backlog.remove(self.backlog.iter().position(is_eligible)?)
    }

    pub(crate) fn is_in_backlog(&self, task: &T) -> bool {
        self.backlog.iter().any(|request| request.task == *task)
    }

    /// Removes every request for `task` that no thread has accepted.
    pub(crate) fn withdraw_requests(&mut self, task: &T) {
        self.backlog.retain(|request| request.task != *task);
        for thread in 0..self.threads.len() {
            if self.threads[thread].offer.as_ref().is_some_and(|offer| offer.task == *task) {
                // The thread has not yet looked at the old offer, so it needs no second wake-up for a new one.
                self.update_thread(thread, |state| state.offer = None);
                self.offer_from_backlog(thread);
            }
        }
    }

    fn offer_from_backlog(&mut self, thread: usize) {
        if self.is_available(thread) {
            let offer = self.take_from_backlog(|request| thread >= request.min_thread);
            self.update_thread(thread, |state| state.offer = offer);
        }
    }

    fn update_thread(&mut self, thread: usize, update: impl FnOnce(&mut ThreadState<T>)) {
        self.available_count -= usize::from(self.is_available(thread));
        update(&mut self.threads[thread]);
        self.available_count += usize::from(self.is_available(thread));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_request(task: char, worker: usize) -> Request<char> {
        Request { task, worker, min_thread: 0 }
    }

    #[test]
    fn request_prefers_own_thread_then_any_idle_thread_then_backlog() {
        let mut dispatcher = Dispatcher::new(2);
        let threads = ['a', 'b', 'c'].map(|task| dispatcher.submit_request(create_request(task, 1)));
        assert_eq!(threads, [Some(1), Some(0), None]);
        assert_eq!(dispatcher.accept_offer(0), Some(create_request('b', 1)));
        dispatcher.release_thread(0);
        assert_eq!(dispatcher.accept_offer(0), Some(create_request('c', 1)));
    }

    #[test]
    fn withdrawn_offer_is_replaced_from_backlog() {
        let mut dispatcher = Dispatcher::new(1);
        dispatcher.submit_request(create_request('a', 0));
        dispatcher.submit_request(create_request('b', 0));
        dispatcher.withdraw_requests(&'a');
        assert_eq!(dispatcher.accept_offer(0), Some(create_request('b', 0)));
    }

    #[test]
    fn repeated_request_goes_to_the_thread_that_is_leaving() {
        let mut dispatcher = Dispatcher::new(2);
        dispatcher.submit_request(create_request('a', 1));
        dispatcher.accept_offer(1);
        assert_eq!(dispatcher.submit_request(create_request('a', 1)), Some(1));
        assert_eq!(dispatcher.count_available(), 1);
    }

    #[test]
    fn request_skips_threads_below_min_thread() {
        let mut dispatcher = Dispatcher::new(2);
        let threads = ['a', 'b'].map(|task| dispatcher.submit_request(Request { task, worker: 0, min_thread: 1 }));
        assert_eq!(threads, [Some(1), None]);
    }
}

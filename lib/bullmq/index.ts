export { postponeJob } from './postpone-job.js';
